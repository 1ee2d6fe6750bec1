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

# locking_at_most KIB COMMAND...: under a limit on locked memory, from which root is not exempt.
locking_at_most() {
    local unprivileged=()
    ((UID != 0)) || unprivileged=(setpriv --bounding-set -ipc_lock --inh-caps -ipc_lock)
    "${unprivileged[@]}" prlimit --memlock=$(($1 << 10)) "${@:2}"
}

test_a_program_locks_as_much_as_alone_under_a_tight_limit_even_after_a_flood() {
    need setpriv prlimit
    locking_at_most 6144 true || skip 'memory cannot be locked here'
    local alone churned limit
    alone=$(locking_at_most 6144 confined lock 0)
    for limit in 6144 $((alone + 64)); do
        for churned in 0 100000; do
            locking_at_most "$limit" memgc record --rate 1 -o t.ctf confined lock "$churned" >out
            assert_between "$(<out)" $((alone - 32)) $((alone + 32))
            assert_whole t.ctf
            assert_equal "$(kept t.ctf) $(total objects churn_blocks t.ctf)" "100 $((2 * churned))"
        done
    done
    assert_status 1 locking_at_most $((alone / 2)) memgc record -o t.ctf confined lock 0
}

test_a_stack_with_little_room_is_not_overrun_and_is_walked() {
    local kind
    for kind in coroutine local-coroutine handler local-handler thread; do
        cramped $kind 1000
        record cramped $kind 1000
        assert_equal "$(kept t.ctf)" 100
        memgc export --format folded t.ctf >stacks
        assert_match 'work_in_little_room;keep_blocks' stacks
    done
}

test_a_handler_with_little_room_can_run_a_program() {
    cramped forking-handler 1600
    record cramped forking-handler 1600
}

test_cpu_samples_fit_a_coroutine_with_little_room() {
    memgc record --cpu 1000 -o t.ctf cramped spinning-coroutine 1000
    memgc export --format folded --by cpu t.ctf >stacks
    assert_match 'work_in_little_room;spin' stacks
}

# For a newer function, see runtime/preload/old_glibc.c.
test_the_library_needs_no_version_of_a_symbol_that_glibc_2_17_lacks() {
    need readelf
    readelf --version-info "$PRELOAD" | grep -o 'Name: GLIBC_[0-9A-Z_.]*' | sort -V | tail -n 1 >newest
    assert_equal "$(<newest)" 'Name: GLIBC_2.17'
}

test_a_child_with_an_old_glibc_runs_and_what_follows_it_is_recorded() {
    [[ -n ${OLD_GLIBC-} ]] || skip 'needs an old glibc'
    local threads
    for threads in '' '-DTHREADS -lpthread'; do
        # shellcheck disable=SC2086 # a list of words
        $CC -x c - -o old -static-libgcc --sysroot "$OLD_GLIBC" -B "$OLD_GLIBC/usr/lib64" \
            -L "$OLD_GLIBC/lib64" -Wl,--disable-new-dtags,-rpath,"$OLD_GLIBC/lib64" \
            -Wl,--dynamic-linker,"$(echo "$OLD_GLIBC"/lib64/ld-linux*)" $threads <<'END'
#include <gnu/libc-version.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
static void *run(void *p) { return realloc(p, 1 << 20); }
int main(void) {
    void *block = calloc(1, 100);
#ifdef THREADS
    pthread_t thread;
    if (pthread_create(&thread, 0, run, block) || pthread_join(thread, &block)) return 1;
#endif
    free(run(block));
    if (fork() == 0) _exit(system("subject keep 100"));
    wait(0);
    puts(gnu_get_libc_version());
    return 5;
}
END
        rm -f t.ctf*
        assert_status 5 memgc record --rate 1 --cpu 100 -o t.ctf env ./old
        assert_equal "$(<out) $(kept t.ctf*)" '2.17 100'
        assert_one_warning 'old: .* before glibc 2.35'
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

# glibc's own
readonly FORK_CALLS='clone rt_sigprocmask set_robust_list wait4'
readonly EXEC_CALLS='execve access faccessat arch_prctl close fstat newfstatat getrandom mmap mprotect
    munmap openat pread64 prlimit64 read rseq set_tid_address'

# numbers CALL...: leaves out those that this processor lacks.
numbers() {
    printf 'SYS_%s\n' "$@" | $CC -E -P -include sys/syscall.h - | grep -E '^[0-9]+$'
}

# record_under_filter HEADINGS OWN-CALLS [OPTION]...: it runs under a filter that allows the manual's
# calls and the program's own.
record_under_filter() {
    local own allowed status=0
    # shellcheck disable=SC2086 # a list of words
    mapfile -t own < <(numbers brk exit_group $2)
    confined filter "${own[@]}" || status=$?
    ((status != 77)) || skip 'there is no seccomp here'
    assert_equal "$status" 0
    # shellcheck disable=SC2046 # a list of words
    mapfile -t allowed < <(numbers brk $(listed "$1"))
    rm -f t.ctf*
    assert_status 0 memgc record --rate 1 "${@:3}" -o t.ctf confined filter "${own[@]}" "${allowed[@]}"
}

survives_filter() {
    record_under_filter "$@"
    assert_equal "$(kept t.ctf*)" 20000
}

assert_cut_short_by_a_sandbox() {
    assert_one_warning 'cut short.*sandbox'
    assert_equal "$(memgc info --json t.ctf | jq .complete)" false
}

test_a_filter_that_allows_none_of_our_calls_ends_the_trace_and_not_the_program() {
    record_under_filter 'no heading' ''
    assert_cut_short_by_a_sandbox
    BY_SYSCALL=1 record_under_filter 'no heading' ''
    assert_cut_short_by_a_sandbox
    FORK='exec' record_under_filter 'no heading' "$FORK_CALLS $EXEC_CALLS"
    assert_cut_short_by_a_sandbox
}

test_a_child_that_would_be_killed_for_joining_runs_unrecorded() {
    FORK=1 record_under_filter 'any thread' "$FORK_CALLS"
    assert_one_warning 'could not reach the recorder'
    FORK='exec' record_under_filter 'any thread|fork' "$FORK_CALLS $EXEC_CALLS"
    assert_match 'could not reach the recorder' err
}

# A process that has a filter cannot enter the strict mode, and only x86 can lose its counter.
test_the_strict_mode_and_a_forbidden_counter_end_the_trace_and_not_the_program() {
    local way status
    for way in strict no-counter; do
        status=0
        confined $way || status=$?
        assert_status "$status" record confined $way
        assert_cut_short_by_a_sandbox
    done
}

test_a_filter_made_from_the_manual_spares_the_program() {
    survives_filter 'any thread' ''
}

test_a_filter_made_from_the_manual_spares_a_child_with_cpu_samples() {
    FORK=1 survives_filter 'any thread|fork|cpu' "$FORK_CALLS" --cpu 1000
}

test_a_filter_made_from_the_manual_spares_a_new_program() {
    FORK='exec' survives_filter 'any thread|fork|new program' "$FORK_CALLS $EXEC_CALLS"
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
