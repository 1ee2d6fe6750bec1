#!/bin/bash
# Programs on Boehm's collector, under memgc record and under a tracer. The seed is fixed, and the
# margins are 5 standard deviations or more.
# shellcheck source=tests/support/tap.sh
. "$(dirname "$0")/../support/tap.sh"
# shellcheck source=tests/runtimes/support.sh
. "$SRCDIR/tests/runtimes/support.sh"

export MEMGC_SEED=1

# What each site of the program allocates in one call.
site_bytes=6400000

record() {
    assert_status 0 memgc record -o trace --rate 1e-2 "$@"
    report allocated
    report live --by live
}

# assert_sites TIMES: the trace has one call of site_kept, and that many of each other site.
assert_sites() {
    local name
    for name in garbage freed inline resized; do
        assert_near "$(site allocated "site_$name")" $(($1 * site_bytes)) 6
        assert_between "$(site live "site_$name")" 0 $((site_bytes / 100))
    done
    assert_near "$(site allocated site_kept)" "$site_bytes" 6
    assert_equal "$(site live site_kept)" "$(site allocated site_kept)"
}

pause_count() {
    memgc pauses --json trace | jq "${1:-.pauses}"
}

test_allocations_deaths_and_pauses_are_recorded() {
    boehm_program program
    record ./program
    assert_sites 1
    assert_equal "$(pause_count .kinds.major.count)" "$(figure collections)"
    assert_equal "$(figure heard)" "$(figure collections)"
    assert_equal "$(jq -c .mappings.sites allocated.json)" "[]"
    report atomic --type atomic
    assert_equal "$(jq -r '.sites[].function' atomic.json)" site_garbage
}

test_threads_are_followed() {
    boehm_program program
    record ./program threads
    assert_sites 3
}

test_incremental_collections_are_followed() {
    boehm_program program
    record ./program incremental
    assert_sites 1
    assert_between "$(pause_count)" "$(figure collections)" 10000
}

# A conservative collector may keep a few blocks by chance.
test_finalisers_and_links_work_as_before_on_sampled_blocks() {
    boehm_program program
    record --rate 0.5 ./program finalisers
    assert_between "$(figure finalised)" 980 1000
    assert_equal "$(figure cleared)" "$(figure finalised)"
    assert_equal "$(site live site_revived)" "$(site allocated site_revived)"
    assert_near "$(site allocated site_revived)" 64000 6
    assert_near "$(site allocated site_garbage)" "$site_bytes" 1
}

test_the_collector_keeps_its_pace() {
    boehm_program program
    ./program finalisers >plain
    record ./program finalisers
    assert_near "$(figure collections)" "$(figure collections plain)" 20
}

test_probes_fire_with_no_recorder() {
    boehm_program program
    under_gdb memgc:{major_collection,major_slice}__{entry,return} memgc:sample -- \
        "LD_PRELOAD=$preload" MEMGC_RATE=5e-5 ./program
    local probe
    for probe in {major_collection,major_slice}__{entry,return}; do
        assert_equal "$(hits "$probe")" "$(figure collections)"
    done
    assert_equal "$(hits major_collection__return 3)" "$(hits major_slice__return 2)"
    grep ^major_collection__return hits | tail -n 1 >last
    assert_between "$(cut -d ' ' -f 2 last)" $((site_bytes / 8)) $((site_bytes / 7))
    assert_equal "$(cut -d ' ' -f 5 last)" $(($(figure heap_bytes) / 8))
    assert_near "$(hits sample 2)" 210 35
}

test_a_program_without_libgc_finds_none_and_may_load_one() {
    boehm_program plugin.so -shared -fPIC
    cat >host.c <<'EOF'
#include <dlfcn.h>
int main(int argc, char **argv)
{
    if (dlsym(RTLD_DEFAULT, "GC_malloc") || dlsym(RTLD_DEFAULT, "GC_free"))
        return 3;
    int (*run)(int, char **) = dlsym(dlopen("./plugin.so", RTLD_NOW), "main");
    return run(argc, argv);
}
EOF
    cc -D_GNU_SOURCE -o host host.c
    record ./host
    assert_equal "$(figure heard)" "$(figure collections)"
    assert_equal "$(pause_count .kinds.major.count)" "$(figure collections)"
    assert_sites 1
}

# small_program OUTPUT ARGUMENT...: builds small.c on libgc.
small_program() {
    built_with HAVE_BOEHM || skip "libgc is not installed"
    cc -g -o "$1" small.c "${@:2}"
}

test_a_libgc_that_is_closed_and_opened_again_is_followed() {
    cat >small.c <<'EOF'
#include <gc.h>
void work(void) { GC_INIT(); for (int i = 0; i < 6400; i++) (void)GC_malloc(1000); }
EOF
    cat >host.c <<'EOF'
#include <dlfcn.h>
int main(void)
{
    for (int deep = 0; deep < 2; deep++) {
        void *plugin = dlopen("./plugin.so", RTLD_LAZY | (deep ? RTLD_DEEPBIND : 0));
        ((void (*)(void))dlsym(plugin, "work"))();
        dlclose(plugin);
    }
}
EOF
    small_program plugin.so -shared -fPIC -lgc
    cc -D_GNU_SOURCE -o host host.c
    GC_MARKERS=1 record ./host
    assert_near "$(site allocated work)" $((2 * site_bytes)) 6
}

test_every_allocator_that_libgc_declares_is_stood_in_for() {
    built_with HAVE_BOEHM || skip "libgc is not installed"
    printf '#include <gc/gc%s.h>\n' '' _gcj _typed _mark _inline _disclaim |
        cc -E -DGC_DEBUG -DGC_REQUIRE_WCSDUP - | tr '\n;' ' \n' |
        sed -nE 's/.*\* *(GC_\w*(alloc|dup|align)\w*) *\(.*/\1/p' |
        grep -v _with_alloc_lock | sort -u >declared
    assert_between "$(wc -l <declared)" 35 100
    nm -D --defined-only "$preload" | awk '{ print $3 }' | sort >defined
    assert_equal "$(comm -23 declared defined)" ""
}

test_forked_children_sample_different_words() {
    cat >small.c <<'EOF'
#include <gc.h>
#include <sys/wait.h>
#include <unistd.h>
int main(void)
{
    GC_INIT();
    (void)GC_malloc(16);
    for (int child = 0; child < 4; child++, wait(0))
        if (fork() == 0) {
            for (int i = 0; i < 20000; i++)
                (void)GC_malloc(16 + i % 97 * 8);
            return 0;
        }
}
EOF
    small_program program -lgc
    record ./program
    local child
    for child in trace.*; do
        memgc report --json --type . "$child" | jq .total_bytes
    done | sort -u >totals
    assert_between "$(wc -l <totals)" 3 4
}

test_weak_references_to_what_the_program_lacks_stay_null() {
    local flag
    cat >weak.c <<'EOF'
#include <stddef.h>
__attribute__((weak)) void *GC_malloc(size_t), *_Znwm(size_t);
void *(*volatile in_data)(size_t) = GC_malloc;
int main(void)
{
    return GC_malloc || _Znwm || in_data;
}
EOF
    for flag in -Wl,-z,now -Wl,-z,norelro -no-pie; do
        cc -fPIC "$flag" -o weak weak.c
        record ./weak
    done
}

# Most of what guile allocates, it takes inline from free lists.
test_guile_is_estimated_within_5_percent() {
    need guile
    record --rate 1e-3 guile --no-auto-compile -c "(do ((i 0 (1+ i))) ((= i 50))
                                      (map number->string (iota 20000)))
        (format #t \"total ~a~%\" (assq-ref (gc-stats) 'heap-total-allocated))"
    report heap --type .
    assert_near "$(jq .total_bytes heap.json)" "$(figure total)" 5
    assert_between "$(site live .)" 1 $(($(figure total) / 4))
}

test_w3m_shows_the_same_page() {
    need w3m
    export HOME=$PWD
    seq -f '<tr><td>row %g<td><b>bold</b>' 1000 | sed '1s/^/<table>/' >page.html
    w3m -dump page.html >expected
    assert_match 'row 1000 +bold' expected
    record --rate 1e-3 w3m -dump page.html
    cmp expected out
    report heap --type .
    assert_between "$(jq .total_bytes heap.json)" 1000000 1000000000
    assert_between "$(pause_count)" 2 1000
}

run_tests
