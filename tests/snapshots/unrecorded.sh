#!/bin/bash
# Snapshots of processes that nobody records, and of their cores.
# shellcheck source=tests/snapshots/support.sh
. "$(dirname "$0")/support.sh"

# ask ARGUMENT...: leaves what `why` says in ./why.json.
ask() {
    memgc why --json "$@" >why.json
}

figure() {
    jq "$1" why.json
}

# assert_figures LOST: that is lost, nothing is in doubt, and a megabyte more is in the heap.
assert_figures() {
    assert_equal "$(figure .lost_bytes) $(figure .unreached_bytes)" "$1 0"
    assert_between "$(figure .heap_bytes)" $(($1 + 1000000)) 2e7
}

ask_service() {
    start "$@"
    ask --pid "$pid"
    assert_no_match libmemgc "/proc/$pid/maps"
    finish
}

ask_core() {
    need gcore
    start "$@"
    gcore -o core "$pid" >gcore.log 2>&1
    finish
    ask "core.$pid"
}

for name in plain large_table sparse_table sealed_table evicted_table undumped_table coroutine \
    handler kernel many_threads moved_aligned_blocks false_chunks; do
    eval "test_only_what_is_lost_is_called_so_with_$name() {
        ask_service \"\$programs/reaching\" $name
        assert_figures 100000
    }"
done

test_the_heap_of_a_second_libc_is_searched() {
    ask_service "$programs/reaching" second_libc
    assert_figures 200000
}

test_the_holes_of_a_shared_file_stay_holes() {
    ask_service "$programs/reaching" sparse_table
    assert_between "$(du -k table | cut -f 1)" 0 4096
}

test_a_static_program_gives_a_snapshot() {
    need_flags -static
    compile ../snapshots/reaching.c static -static -D_GNU_SOURCE 2>/dev/null
    ask_service ./static plain
    assert_figures 100000
}

test_a_recorded_process_gives_the_same_to_a_stranger() {
    start memgc record --rate 1 -o trace -- "$programs/reaching" plain
    ask --pid "$pid"
    finish
    assert_figures 100000
}

test_free_space_and_other_mappings_are_accounted_for() {
    ask_service "$programs/reaching" fragments
    assert_between "$(figure .free_bytes)" 8e6 9e6
    assert_between "$(figure .unsearched_bytes)" $((16 << 20)) $((17 << 20))
    assert_between "$(figure .resident_bytes)" 26e6 28e6
}

test_pages_that_were_never_touched_do_not_count_in_a_core() {
    ask_core "$programs/reaching" fragments
    assert_figures 100000
    assert_between "$(figure .unsearched_bytes)" $((16 << 20)) $((17 << 20))
}

test_a_core_without_its_program_is_refused() {
    cp "$programs/reaching" .
    ask_core ./reaching plain
    rm reaching
    assert_status 1 memgc why "core.$pid"
    assert_match 'needs /.*/reaching, which the process was running' err
}

test_another_malloc_is_named_as_unsearched() {
    use_allocator jemalloc
    ask_service env LD_PRELOAD="$allocator" "$programs/reaching" plain
    assert_match 'the heap of libjemalloc' why.json
    assert_between "$(figure .unsearched_bytes)" 1e6 1e8
}

test_a_large_service_needs_no_parent_that_reaps() {
    start "$programs/running" large supervised
    ask --pid "$pid"
    finish
    assert_between "$(figure .heap_bytes)" 3e8 4e8
}

run_tests
