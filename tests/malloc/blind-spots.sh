#!/bin/bash
# Calls that do not reach malloc() and free() by the usual way.
# shellcheck source=tests/malloc/support.sh
. "$(dirname "$0")/support.sh"

# check_family ALLOCATOR SITES. The bounds on the estimates are seven standard deviations away.
check_family() {
    use_allocator "$1"
    compile extensions.c program -fPIC -fno-builtin
    run 1 ./program 10
    assert_equal "$(sites '^by_' | grep -v ' 10 10000$')" ""
    assert_equal "$(sites '^by_' | wc -l)" "$2"
    assert_equal "$(sites '^by_|run_round|^main$' --by live)" ""
    run 1e-3 ./program 10000
    assert_equal "$(sites '^by_' | awk '$3 > 8e6 && $3 < 12e6' | wc -l)" "$2"
    assert_equal "$(sites '^by_' --by live)" ""
}

test_no_family_is_found_over_glibc() { check_family glibc 1; }
test_mallocx_and_its_family_are_counted() { check_family jemalloc 4; }
test_tc_malloc_and_its_family_are_counted() { check_family tcmalloc 5; }
test_mi_malloc_and_its_family_are_counted() { check_family mimalloc 5; }

# deep_program FLAG...: the host makes blocks, and a plug-in frees them by a call and a pointer.
deep_program() {
    cat >plugin.c <<'EOF'
#include <stdlib.h>
void *volatile kept;
void (*volatile release)(void *) = free;
__attribute__((constructor)) static void at_start(void) { kept = malloc(800); }
void consume(void *first, void *second) { release(first), free(second); }
EOF
    cat >host.c <<'EOF'
#include <dlfcn.h>
#include <stdlib.h>
int main(int argc, char **argv)
{
    for (int round = 0; round < 2; round++) {
        void *plugin = dlopen("./plugin.so", RTLD_DEEPBIND | (argv[1] ? RTLD_LAZY : RTLD_NOW));
        void (*consume)(void *, void *) = dlsym(plugin, "consume");
        consume(malloc(1000), malloc(2000));
        dlclose(plugin);
    }
}
EOF
    cc -g -shared -fPIC -o plugin.so plugin.c "$@"
    cc -g -D_GNU_SOURCE -o host host.c
}

test_a_plugin_that_binds_deep_is_seen_however_it_is_linked() {
    local flag lazily
    for flag in -Wl,-z,lazy -Wl,-z,now,-z,relro -fno-plt; do
        deep_program "$flag"
        for lazily in '' lazily; do
            run 1 ./host $lazily
            assert_equal "$(sites '^(main|at_start)$')" $'at_start 2 1600\nmain 4 6000'
            assert_equal "$(sites '^(main|at_start)$' --by live)" 'at_start 2 1600'
            assert_no_match DEEPBIND err
        done
    done
}

test_a_plugin_that_binds_deep_keeps_its_own_malloc_and_is_named() {
    cat >own.c <<'EOF'
#include <stdio.h>
void *malloc(size_t size) { return puts("own malloc") < 0 ? NULL : (void *)size; }
void free(void *block) { (void)block; }
EOF
    cc -shared -fPIC -o libown.so own.c
    deep_program -L. -lown -Wl,-rpath,"$PWD"
    run 1 ./host lazily
    assert_match 'own malloc' out
    assert_match 'plugin.so was opened with RTLD_DEEPBIND' err
}

run_tests
