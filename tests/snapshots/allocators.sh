#!/bin/bash
# Snapshots of the mallocs that take the place of glibc's.
# shellcheck source=tests/snapshots/support.sh
. "$(dirname "$0")/support.sh"

all_threads_pause() {
    ! grep -qv '^34 ' /proc/"$pid"/task/*/syscall
}

start_listing() {
    start env LD_PRELOAD="$allocator" "$programs/listing" "$@"
    wait_until all_threads_pause
}

# The libraries have a few blocks of their own, and tcmalloc loses one. A register may still hold
# one that the program has lost.
assert_as_counted() {
    local kept lost
    read -r kept lost <counts
    assert_between "$(jq .heap_bytes why.json)" $((kept + lost)) $((kept + lost + 100000))
    assert_between "$(jq .lost_bytes why.json)" $((lost - 2000000)) $((lost + 64))
    assert_between "$(jq '[.holders[] | select(.path | test("kept")) | .bytes] | add' why.json)" \
        "$kept" "$kept"
    assert_no_match 'the heap of lib' why.json
}

check_process() {
    use_allocator "$1"
    start_listing
    memgc why --json --pid "$pid" >why.json
    assert_as_counted
}

check_core() {
    use_allocator "$1"
    need gcore
    start_listing
    gcore -o core "$pid" >gcore.log 2>&1
    memgc why --json "core.$pid" >why.json
    assert_as_counted
}

check_recording() {
    use_allocator "$1"
    at_exit "$programs/losing" dangling
    assert_told_apart
}

check_double_free() {
    use_allocator "$1"
    start_listing free_twice
    if memgc why --pid "$pid" >out 2>err; then
        fail "the heap was searched"
    fi
    assert_match "$1.*freed twice" err
}

for name in jemalloc tcmalloc mimalloc; do
    eval "test_a_process_on_${name}_has_the_blocks_that_it_counts() { check_process $name; }
        test_a_core_on_${name}_has_the_blocks_that_it_counts() { check_core $name; }
        test_a_recording_on_${name}_tells_held_from_lost() { check_recording $name; }
        test_a_double_free_on_${name}_is_refused() { check_double_free $name; }"
done

test_jemalloc_is_read_without_caches() {
    use_allocator jemalloc
    MALLOC_CONF=tcache:false,retain:false start_listing
    memgc why --json --pid "$pid" >why.json
    assert_as_counted
}

test_jemalloc_caches_that_a_fork_leaves_behind_are_not_lost() {
    local lost
    use_allocator jemalloc
    start_listing fork
    memgc why --json --pid "$pid" >why.json
    read -r _ lost <counts
    assert_between "$(jq .lost_bytes why.json)" $((lost / 4)) "$lost"
}

run_tests
