#!/bin/bash
# Snapshots of glibc's and libgc's heaps, at exit and on request.
# shellcheck source=tests/snapshots/support.sh
. "$(dirname "$0")/support.sh"

for name in lists trees cycles interior dangling mapped mappings threads ended_thread \
    exit_from_deep several_heaps own_break blocked_break events; do
    eval "test_held_and_lost_blocks_are_told_apart_with_$name() {
        at_exit \"\$programs/losing\" $name
        assert_told_apart
    }"
done

test_libgc_has_its_own_roots() {
    need_flags -lgc
    compile ../snapshots/collected.c collected -lgc
    at_exit ./collected
    assert_between "$(bytes keep bytes)" 574000 700000
    assert_between "$(jq .unreachable_bytes why.json)" 38000 43000
}

test_a_corrupted_heap_is_refused() {
    at_exit "$programs/losing" overflow
    assert_match 'no snapshot: the heap is corrupted: the header of the block at 0x' err
    assert_equal "$(jq .heaps why.json)" 0
}

test_a_walk_that_disagrees_with_malloc_is_refused() {
    at_exit "$programs/losing" false_free
    assert_match 'a walk finds [0-9]+ free bytes, and malloc counts' err
    assert_equal "$(jq .heaps why.json)" 0
}

test_other_allocators_are_refused_by_name() {
    for name in jemalloc tcmalloc mimalloc; do
        use_allocator "$name"
        at_exit "$programs/losing" lists
        assert_match "its malloc is that of lib$name" err
    done
}

# start COMMAND...: returns once it is ready, with its pid in $pid and that of the job in $job.
start() {
    can_snapshot
    "$@" >ready &
    job=$!
    trap 'kill "$job" 2>/dev/null || true' EXIT
    wait_until grep -q ready ready
    read -r _ pid <ready
}

refresh() {
    memgc why --refresh --json --group function trace >why.json 2>err || assert_match "no snapshot" err
}

# The program fails if it has seen a signal, a fork handler or a child.
finish() {
    touch stop
    local status=0
    wait "$job" || status=$?
    assert_equal "$status" 0
}

for name in idle churn reaper; do
    eval "test_a_running_program_does_not_notice_snapshots_as_$name() { check_running $name; }"
done

check_running() {
    start memgc record -o trace -- "$programs/running" "$1"
    for _ in 1 2 3; do
        refresh
        assert_no_match "no snapshot" err
        assert_told_apart
    done
    finish
}

test_an_attached_program_gives_snapshots() {
    start "$programs/running" late
    memgc record -o trace --pid "$pid" 2>attach &
    recorder=$!
    wait_until memgc info trace
    touch go
    wait_until grep -q built ready
    refresh
    assert_told_apart
    kill -INT "$recorder"
    finish
}

test_a_seccomp_filter_that_the_recorder_may_not_suspend_is_refused() {
    local unprivileged=()
    need setpriv
    ((UID != 0)) || unprivileged=(setpriv --bounding-set -sys_admin --inh-caps -sys_admin)
    start "${unprivileged[@]}" memgc record -o trace -- "$programs/running" filtered
    refresh
    assert_match 'seccomp filter' err
    finish
}

# The kernel allows that with CAP_SYS_ADMIN and CONFIG_CHECKPOINT_RESTORE, which adds ns_last_pid.
test_a_privileged_recorder_suspends_a_seccomp_filter() {
    unshare --mount true || skip 'needs CAP_SYS_ADMIN'
    grep -q '^Seccomp:.0' /proc/self/status || skip 'cannot suspend filters from under one'
    [[ -e /proc/sys/kernel/ns_last_pid ]] || skip 'this kernel cannot suspend filters'
    start memgc record -o trace -- "$programs/running" filtered
    refresh
    assert_told_apart
    finish
}

is_refused() {
    refresh
    grep -q "$1" err
}

test_a_thread_that_stays_inside_malloc_is_refused() {
    start memgc record -o trace -- "$programs/running" locked
    wait_until is_refused 'no snapshot: a thread stayed inside malloc'
    finish
}

test_a_broken_free_list_crashes_only_the_copy() {
    start memgc record --rate 1 -o trace -- "$programs/losing" stale_write
    refresh
    assert_match 'no snapshot: the heap is corrupted' err
    kill "$job"
}

run_tests
