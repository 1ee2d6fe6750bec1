#!/bin/bash
# Snapshots of glibc's and libgc's heaps, at exit and on request.
# shellcheck source=tests/snapshots/support.sh
. "$(dirname "$0")/support.sh"

for name in lists trees cycles interior dangling mapped mappings threads ended_thread \
    exit_from_deep several_heaps own_break blocked_break events large_frame roomy_cache; do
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
    assert_equal "$(bytes keep unreachable_bytes)" 0
    # libgc drops a page that a stray word points to, as a block. The 200 others are 208 bytes each.
    local pages='[.types[] | select(.type == "[4096 B]").bytes] | add // 0'
    assert_between "$(jq ".unreachable_bytes - ($pages)" why.json)" 38000 43000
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

test_malloc_is_read_whatever_its_tunables() {
    local tunable
    for tunable in mmap_max=0 tcache_count=0 tcache_max=0 tcache_max=200 hugetlb=1; do
        GLIBC_TUNABLES=glibc.malloc.$tunable at_exit "$programs/losing" mapped
        assert_told_apart
    done
}

test_a_cache_of_an_unknown_layout_is_refused() {
    at_exit "$programs/losing" unknown_cache
    assert_match "no snapshot: a thread's cache .* in a new way" err
}

test_another_allocator_is_refused_by_name() {
    use_unknown_allocator
    at_exit "$programs/losing" lists
    assert_match "its malloc is that of libbump" err
}

for name in idle churn reaper locker stacks; do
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

test_a_parent_that_adopts_orphans_sees_no_copy_of_its_worker() {
    start memgc record --paths -o trace -- "$programs/running" idle supervised
    wait_until memgc info "trace.$pid"
    trace=trace.$pid refresh
    assert_told_apart
    finish
}

# A child's file is made a moment after the child, and its pid in a namespace does not name it.
has_trace_of_child() {
    memgc info trace.[0-9]*
}

test_the_first_process_of_a_namespace_sees_no_copy() {
    unshare --pid --fork true || skip 'needs CAP_SYS_ADMIN'
    start memgc record -o trace -- unshare --pid --fork "$programs/running" idle
    wait_until has_trace_of_child
    refresh
    assert_told_apart
    finish
}

has_no_zombie() {
    ! pgrep --runstates Z --parent "$job"
}

test_the_supervisor_reaps_the_copies() {
    need pgrep
    start memgc record -o trace -- "$programs/running" idle
    refresh
    wait_until has_no_zombie
    finish
}

has_stacks() {
    memgc report --json trace 2>/dev/null | jq -e '.rss.end.stack_bytes | . > 33e6 and . < 36e6'
}

test_the_stacks_of_threads_are_counted_as_stacks() {
    start memgc record -o trace -- "$programs/running" stacks
    wait_until has_stacks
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

test_a_seccomp_filter_that_the_recorder_may_not_suspend_needs_no_fork() {
    local unprivileged=()
    need setpriv
    ((UID != 0)) || unprivileged=(setpriv --bounding-set -sys_admin --inh-caps -sys_admin)
    start "${unprivileged[@]}" memgc record -o trace -- "$programs/running" filtered
    refresh
    assert_told_apart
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

test_a_broken_free_list_is_refused() {
    start memgc record --rate 1 -o trace -- "$programs/losing" stale_write
    refresh
    assert_match 'no snapshot: the heap is corrupted' err
    kill "$job"
}

run_tests
