#!/bin/bash
# A recorded program runs as it does alone, and memgc warns of nothing that is untrue.
# shellcheck source=tests/record/support.sh
source "$(dirname "$0")/support.sh"

: "${CC:=cc}"

build_with_musl() {
    need musl-gcc
    musl-gcc -x c -o tool - <<<'int puts(const char *); int main(void) { puts("ran"); return 5; }'
}

test_a_musl_program_runs_and_doctor_gives_the_same_reason() {
    build_with_musl
    assert_status 5 record ./tool
    assert_equal "$(<out)" ran
    assert_one_warning 'tool: it is linked with musl'
    memgc doctor ./tool >out 2>err || true
    assert_match 'memgc record: cannot work' out
    assert_match 'the program is linked with musl' out
    assert_equal "$(<err)" ''
}

test_a_musl_child_runs_and_what_follows_it_is_recorded() {
    build_with_musl
    assert_status 0 record sh -c './tool 2>&1; echo $?; subject keep 100'
    assert_equal "$(head -n 2 out)" $'ran\n5'
    assert_equal "$(kept t.ctf*)" 100
    assert_one_warning 'tool: it is linked with musl'
}

test_a_short_child_that_cannot_be_recorded_is_explained_however_it_is_started() {
    build_with_musl
    local starter
    for starter in 'bash -c ./tool;:' 'env ./tool' 'timeout 60 ./tool'; do
        rm -f t.ctf*
        # shellcheck disable=SC2086 # a list of words
        record $starter 2>err || true
        assert_one_warning 'tool: it is linked with musl'
    done
    memgc report t.ctf* &>out
    assert_match 'linked with musl' out
}

test_the_names_that_keep_musl_out_still_mean_what_they_did() {
    $CC -x c -o reader - <<'END'
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
int main(void) { return fgetc(*(FILE **)dlsym(RTLD_DEFAULT, "stdin")); }
END
    assert_status 65 record ./reader <<<A
}

test_the_loader_is_not_taken_for_a_static_program() {
    need ldd
    assert_status 0 record sh -c 'for i in 1 2 3 4 5 6 7 8; do ldd /bin/sh; done'
    assert_no_match 'nothing was seen' err
    memgc doctor "$(grep -om1 '/[^ ]*/ld-linux[^ ]*' out)" >verdict || true
    assert_match 'memgc record: can work' verdict
}

test_a_static_program_that_is_position_independent_is_static() {
    need_flags -static-pie
    $CC -static-pie -x c -o static - <<<'int main(void) { return 5; }'
    assert_status 5 record ./static
    assert_one_warning 'statically linked'
}

# Runs a command under a limit of 6 MiB of locked memory, from which root is not exempt.
with_little_to_lock() {
    local unprivileged=()
    ((UID != 0)) || unprivileged=(setpriv --bounding-set -ipc_lock --inh-caps -ipc_lock)
    "${unprivileged[@]}" prlimit --memlock=$((6 << 20)) "$@"
}

test_a_program_can_lock_its_memory_even_after_a_flood() {
    need setpriv prlimit
    with_little_to_lock true || skip 'memory cannot be locked here'
    with_little_to_lock confined lock 0
    local churned
    for churned in 0 100000; do
        with_little_to_lock memgc record --rate 1 -o t.ctf confined lock "$churned"
        assert_whole t.ctf
        assert_equal "$(kept t.ctf) $(total objects churn_blocks t.ctf)" "100 $((2 * churned))"
    done
}

test_a_small_limit_on_the_stack_is_the_programs_alone() {
    (
        ulimit -s 32
        exec env -i PATH="$PATH" memgc record --rate 1 -o t.ctf confined keep
    )
    assert_whole t.ctf
    assert_equal "$(ulimit -s 32 && memgc record -o sh.ctf sh -c 'ulimit -s')" 32
    (ulimit -s 32 && exec memgc report t.ctf) >out
    assert_match keep_blocks out
}

# listed PATTERN: the system calls under the manual's headings that match.
listed() {
    awk -v pattern="$1" '/^\.S[sh] / { inside = /System calls/ }
        /^\.It / { wanted = inside && $0 ~ pattern }
        /^\.El/ { wanted = 0 }
        wanted && /^\.Xr/ { print $2 }' "$SRCDIR/man/memgc-record.1"
}

readonly FORK_CALLS='clone rt_sigprocmask set_robust_list wait4' # glibc's own

# numbers CALL...: leaves out those that this processor lacks.
numbers() {
    printf 'SYS_%s\n' "$@" | $CC -E -P -include sys/syscall.h - | grep -E '^[0-9]+$'
}

# survives_filter HEADINGS OWN-CALLS [OPTION]...: under a filter that allows the manual's calls and the
# program's own, it runs and is recorded.
survives_filter() {
    local own allowed status=0
    # shellcheck disable=SC2086 # a list of words
    mapfile -t own < <(numbers brk exit_group $2)
    confined filter "${own[@]}" || status=$?
    ((status != 77)) || skip 'there is no seccomp here'
    assert_equal "$status" 0
    # shellcheck disable=SC2046 # a list of words
    mapfile -t allowed < <(numbers $(listed "$1"))
    memgc record --rate 1 "${@:3}" -o t.ctf confined filter "${own[@]}" "${allowed[@]}"
    assert_equal "$(kept t.ctf*)" 20000
}

test_a_filter_made_from_the_manual_spares_the_program() {
    survives_filter 'any thread' ''
}

test_a_filter_made_from_the_manual_spares_a_child_with_cpu_samples() {
    FORK=1 survives_filter 'any thread|fork|cpu' "$FORK_CALLS" --cpu 1000
}

test_a_filter_made_from_the_manual_spares_a_new_program() {
    FORK='exec' survives_filter 'any thread|fork|new program' "$FORK_CALLS execve
        access faccessat arch_prctl close fstat newfstatat getrandom mmap mprotect munmap openat
        pread64 prlimit64 read rseq set_tid_address"
}

test_the_leak_sanitizer_still_names_the_programs_functions() {
    need_flags -fsanitize=address
    $CC -g -fsanitize=address -x c -o leaky - <<'END'
#include <stdlib.h>
void *volatile last;
void by_malloc(void) { last = malloc(100000); }
void by_calloc(void) { last = calloc(1, 100000); }
void by_realloc(void) { last = realloc(malloc(1), 100000); }
void by_alignment(void) { last = aligned_alloc(64, 128000); }
void wipe_stack(void) { volatile char junk[60000]; for (int i = 0; i < 60000; i++) junk[i] = 0; }
int main(void) { by_malloc(), by_calloc(), by_realloc(), by_alignment(), last = 0, wipe_stack(); }
END
    ./leaky 2>alone || true
    grep -q ' in main' alone || skip 'LeakSanitizer names no function here'
    assert_equal "$(grep -c ' in by_' alone)" 4
    assert_status 1 record ./leaky
    assert_equal "$(grep -c ' in by_' err) $(grep -c ' in main' err)" '4 4'
}

test_a_plain_thread_costs_no_warning_of_missing_cpu_samples() {
    $CC -pthread -x c -o threaded - <<'END'
#include <pthread.h>
static void *run(void *p) { return p; }
int main(void) { pthread_t t; pthread_create(&t, 0, run, 0); return pthread_join(t, 0); }
END
    assert_status 0 memgc record --rate 1 --cpu 100 -o t.ctf ./threaded
    assert_no_match warning err
}

test_a_time_namespace_does_not_change_the_duration() {
    unshare --time --monotonic 100000 --fork true 2>/dev/null || skip 'cannot make a time namespace'
    record unshare --time --monotonic 100000 --fork subject keep 100
    assert_equal "$(kept t.ctf*)" 100
    local file
    for file in t.ctf*; do
        assert_between "$(memgc info --json "$file" | jq .duration_ns)" 0 600e9
    done
}

run_tests
