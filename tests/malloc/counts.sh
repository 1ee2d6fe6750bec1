#!/bin/bash
# The figures that the malloc adapter gives, over each allocator.
# shellcheck source=tests/malloc/support.sh
. "$(dirname "$0")/support.sh"

readonly ENTRY_POINTS=20

check_exact_counts() {
    use_allocator "$1"
    run 1 "$programs/family" 10
    assert_equal "$(sites '^by_' | grep -v ' 10 10000$')" ""
    assert_equal "$(sites '^by_' | wc -l)" $ENTRY_POINTS
    assert_equal "$(sites '^by_' --by live)" ""

    run 1 "$programs/heap" resizes
    assert_equal "$(sites 'grows|fails|survives|odd')" \
        $'grows 18 2097144\nodd_sizes 3 32\nsurvives_failure 2 1600'
    assert_equal "$(sites 'grows|fails|survives|odd|resizes' --by live)" 'survives_failure 1 800'
    assert_equal "$(sites grows --by peak)" 'grows 1 1048576'

    run 1 "$programs/heap" threads
    assert_equal "$(sites hands_over)" 'hands_over 40000 4800000'
    assert_equal "$(sites hands_over --by live)" ""
    assert_equal "$(memgc info --json trace | jq .dropped_samples)" 0
}

# Each site has 1,250 samples on average, so the bounds are seven standard deviations away. An entry
# point that was charged twice on the fast path would show double.
check_estimates() {
    use_allocator "$1"
    run 1e-3 "$programs/family" 10000
    sites '^by_' >estimates
    assert_equal "$(awk '$3 > 8e6 && $3 < 12e6' estimates | wc -l)" $ENTRY_POINTS
    assert_equal "$(sites '^by_' --by live)" ""
}

holds_free_space() {
    memgc report --json trace 2>/dev/null | jq -e '.rss.end.free_bytes | . > 15e6 and . < 30e6'
}

check_free_space() {
    need jq
    use_allocator "$1"
    LD_PRELOAD=$allocator memgc record -o trace -- "$programs/heap" fragments &
    trap 'touch stop && wait' EXIT
    wait_until holds_free_space
}

for name in glibc jemalloc tcmalloc; do
    eval "test_free_space_is_reported_over_$name() { check_free_space $name; }"
done

for name in glibc jemalloc tcmalloc mimalloc; do
    eval "test_every_call_is_one_event_over_$name() { check_exact_counts $name; }"
    eval "test_every_entry_point_is_sampled_alike_over_$name() { check_estimates $name; }"
done

# The others leave pvalloc() to glibc, or lack it.
test_pvalloc_counts_as_its_requested_size() {
    run 1 "$programs/heap" pvalloc
    assert_equal "$(sites by_pvalloc)" 'by_pvalloc 1 1000'
}

test_an_operator_new_that_is_linked_in_is_not_the_site() {
    need_flags -l:libstdc++.a
    compile family.cc family -std=c++17 -fsized-deallocation -static-libstdc++
    run 1 ./family 10
    assert_equal "$(sites '^by_' | grep -c '^[a-z_]* 10 ')" $ENTRY_POINTS
}

# The bounds are six standard deviations away.
test_bytes_and_objects_are_unbiased_where_a_site_mixes_sizes() {
    run 1e-2 "$programs/heap" mixed
    local objects bytes
    read -r _ objects bytes < <(sites mixes_sizes)
    assert_between "$objects" 267000 333000
    assert_between "$bytes" 27860000 29680000
}

test_malloc_and_libmemgc_share_a_trace_and_young_garbage_is_no_leak() {
    run 1 "$programs/both"
    assert_equal "$(echo trace*)" trace
    assert_equal "$(sites 'leaks|garbage' | cut -d ' ' -f 1,2)" $'leaks 1\nmakes_garbage 100'
    assert_equal "$(sites 'leaks|garbage' --by live)" 'leaks 1 800'
}

test_a_hidden_allocator_is_named_in_a_warning() {
    compile own-malloc.c program -fno-builtin
    run 1 ./program
    assert_match "cannot see into the program's own malloc" err
}

test_an_allocator_that_a_script_preloads_first_is_named_in_a_warning() {
    use_allocator jemalloc
    # shellcheck disable=SC2016 # the inner shell expands it
    run 1 sh -c 'LD_PRELOAD=libjemalloc.so.2:$LD_PRELOAD exec env true'
    assert_match 'libjemalloc.so.2 comes before .* in LD_PRELOAD' err
}

test_the_library_needs_libc_alone_and_exports_no_internals() {
    local library=$BUILDDIR/runtime/adapters/.libs/libmemgc-preload.so
    readelf -d "$library" | awk '/NEEDED/ { print $NF }' >needed
    assert_equal "$(grep -v '^\[ld-linux' needed)" '[libc.so.6]'
    nm -D --defined-only "$library" | awk '{ print $3 }' >exported
    assert_match '^malloc$' exported
    assert_no_match '^(next|sampling|blocks|usage|exports|geometric|memgc_(unwind|trace|recorder))' \
        exported
}

run_tests
