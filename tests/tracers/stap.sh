#!/bin/bash
# The probes, the tapset and every script, under real stap.
# shellcheck source=tests/support/tap.sh
. "$(dirname "$0")/../support/tap.sh"
# shellcheck source=tests/tracers/guest.sh
. "$SRCDIR/tests/tracers/guest.sh"

# The other runtimes' tests share the boot.
if [[ -e $SRCDIR/tests/runtimes/stap-cases.sh ]]; then
    # shellcheck source=/dev/null
    . "$SRCDIR/tests/runtimes/stap-cases.sh"
fi

# shellcheck source=tests/tracers/figures.sh
. "$SRCDIR/tests/tracers/figures.sh"

scripts=$SRCDIR/stap
demogc=$BUILDDIR/examples/demogc

traced() {
    under_stap MEMGC_STATS=1 MEMGC_SEED=1 "$@"
}

assert_no_warning() {
    assert_no_match 'WARNING|ERROR' err
}

# The first collection may add the words of the program's start.
assert_four_collections_of_demogc() {
    local entry='memgc.minor_collection__entry: allocated words ='
    assert_equal "$(total "^$entry" 0)" 4
    assert_between "$(grep -m 1 "^$entry" out | cut -d = -f 2 | tr -d ' ')" 262400 262500
    assert_equal "$(grep "^$entry" out | tail -n 3 | uniq)" "$entry 262400"
    assert_equal "$(total '^memgc.minor_collection__return: promoted words = 0$' 0)" 4
}

test_demogc_allocates_262400_words_for_each_minor_collection() {
    traced -c "$demogc" "$SRCDIR/tests/tracers/minor-words.stp"
    assert_four_collections_of_demogc
}

test_demogc_collects_every_256_iterations() {
    traced -c "$demogc" "$SRCDIR/tests/tracers/minor-iterations.stp"
    assert_four_collections_of_demogc
    assert_equal "$(grep Hit out | uniq -c | xargs)" \
        "4 Hit minor GC collection after 256 loop iterations"
}

test_memgc_stp_equals_the_counters_of_wordindex() {
    traced --whole MEMGC_NURSERY=256K -c "$BUILDDIR/examples/wordindex $SRCDIR/runtime" \
        "$scripts/memgc.stp"
    assert_no_warning
    assert_lines_equal_counters
    assert_equal "$(total '^minor collections' 3)" "$(counter minor_collections)"
    assert_equal "$(total '^major collections' 3)" "$(counter major_collections)"
    assert_equal "$(total '^major slices' 3)" "$(counter major_slices)"
    assert_equal "$(total '^words allocated' 3)" "$(collected_words)"
    assert_equal "$(total '^words promoted' 3)" "$(counter promoted_words)"
    assert_equal "$(total '^ *[0-9]+ \|' NF)" \
        $(($(counter minor_collections) + $(counter major_slices)))
}

test_memgc_stp_finds_the_probes_of_a_shared_library() {
    traced -c "$shared 3 500" "$scripts/memgc.stp"
    assert_no_warning
    assert_lines_equal_counters
}

test_pauses_counts_each_kind() {
    traced -c "$static 3 500" "$scripts/pauses.stp"
    assert_no_warning
    assert_match "^minor pauses \(us\): count $(counter minor_collections)," out
    assert_match "^slice pauses \(us\): count $(counter major_slices)," out
    assert_between "$(total ' pauses ' NF)" 1 $(($(counter pause_total_ns) / 1000))
}

test_slow_pauses_shows_the_stack_of_each() {
    traced -G threshold_us=0 -c "$shared 2 200" "$scripts/slow-pauses.stp"
    assert_every_pause_has_a_stack
}

test_gcstat_adds_up_when_attached_in_the_middle_of_a_collection() {
    traced --whole --attach -c "$static 3 2000 --wait" "$scripts/gcstat.stp"
    assert_no_warning
    assert_columns_equal_counters
}

test_allocations_estimates_types_and_stacks() {
    traced -G depth=2 -c "$static 2 2000" "$scripts/allocations.stp"
    local bytes=$(($(counter allocated_words) * 8))
    assert_estimate "$(total '^about' 2)" "$bytes"
    assert_estimate "$(total ' kept$' 1)" $((bytes / 10))
    assert_equal "$(total ' (kept|scrap)$' 1)" "$(total '^about' 2)"
    assert_equal "$(total ' keep_cells < work$' 1)" "$(total ' kept$' 1)"
    assert_equal "$(total ' make_scrap < work$' 1)" "$(total ' scrap$' 1)"
    assert_match ' [56]% .* scrap$' out
}

test_memgc_stap_names_the_leak_of_an_unmodified_program() {
    [[ -x $BUILDDIR/tools/memgc ]] || skip "built without the command"
    traced --memgc -G depth=2 -c "$leaky 500" "$scripts/leaks.stp"
    assert_no_warning
    sed -i '1,/^at the end/d' out
    assert_estimate "$(total ' lose < main$' 1)" 4000000
    assert_no_match 'borrow|full' out
}

test_survival_counts_every_word() {
    traced -DSTP_NO_OVERLOAD -c "$static 2 12" "$scripts/survival.stp"
    assert_no_warning
    assert_equal "$(total '%' 1)" "$(counter allocated_words)"
    assert_equal "$(total '%' 2)" "$(counter promoted_words)"
    assert_match '^ +7200 +7200 +100.0%  kept$' out
    assert_match '^ +64800 +0 +0.0%  scrap$' out
}

test_folded_gives_stacks_without_the_allocator() {
    traced -c "$shared 2 2000" "$scripts/folded.stp"
    assert_folded_stacks_estimate_counters
}

test_tapset_names_every_argument() {
    traced -DSTP_NO_OVERLOAD "-I$scripts/tapset" MEMGC_RATE=1 -c "$shared 1 12" \
        "$SRCDIR/tests/tracers/tapset.stp"
    assert_no_warning
    local name
    for name in minor_collections major_collections major_slices allocated_words promoted_words \
        freed_words live_words; do
        assert_match "^$name $(counter "$name")$" out
    done
    assert_match "^sampled_words $(counter allocated_words)$" out
    assert_match '^minor.entry: provider memgc, cause [a-z]' out
    assert_match '^major.entry: provider memgc, cause [a-z]' out
    assert_match "^followed_words $(counter allocated_words)$" out
    assert_equal "$(total '^deaths ' 2)" "$(total '^births ' 2)"
    assert_match '^promotion: kept$' out
    assert_match '^sample: scrap from make_scrap$' out
    assert_no_match '^mismatch' out
}

run_tests_with_guest
