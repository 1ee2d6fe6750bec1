# shellcheck shell=bash
# What the tests of the stap scripts and of their bpftrace twins share. Each reads a script's output
# from the file `out`, and the runtime's own counters, which MEMGC_STATS prints, from `err`.

export MEMGC_STATS=1 MEMGC_SEED=1
# shellcheck disable=SC2034 # for the tests
static=$BUILDDIR/tests/tracers/workload
# shellcheck disable=SC2034
shared=$BUILDDIR/tests/tracers/workload-shared
# shellcheck disable=SC2034
leaky=$BUILDDIR/tests/tracers/leaky

counter() {
    awk -v name="$1" '$1 == "memgc:" && $2 == name { print $3 }' err | grep . ||
        fail "the runtime printed no counter $1: $(<err)"
}

# The probes tell of allocation when it is collected.
collected_words() {
    echo $(($(counter allocated_words) - $(counter recent_words)))
}

# total PATTERN FIELD: adds up a field of the lines that match. NF is the last field, and 0 counts
# the lines.
total() {
    awk -v field="$2" "/$1/"' { sum += field == 0 ? 1 : field == "NF" ? $NF : $field }
                       END { printf "%.0f\n", sum }' out
}

# assert_estimate BYTES TRUE-BYTES: within five standard deviations, at one sample in 10,000 words.
# That fails once in a million runs.
assert_estimate() {
    local margin
    margin=$(awk -v bytes="$2" 'BEGIN { printf "%.0f", 5 * sqrt(bytes * 80000) }')
    assert_between "$1" $(($2 - margin)) $(($2 + margin))
}

assert_lines_equal_counters() {
    assert_between "$(counter minor_collections)" 3 1e9
    assert_equal "$(total '^minor +[0-9]' 0)" "$(counter minor_collections)"
    assert_equal "$(total '^slice +-' 0)" "$(counter major_slices)"
    assert_equal "$(total '^major +-' 0)" "$(counter major_collections)"
    assert_equal "$(total '^minor +[0-9]' 2)" "$(collected_words)"
    assert_equal "$(total '^minor +[0-9]' 3)" "$(counter promoted_words)"
    assert_equal "$(total '^major +-' 11)" "$(counter freed_words)"
}

assert_columns_equal_counters() {
    assert_equal "$(total '^ *[0-9]' 1)" $(($(collected_words) / 128))
    assert_equal "$(total '^ *[0-9]' 2)" $(($(counter promoted_words) / 128))
    assert_equal "$(total '^ *[0-9]' 4)" "$(counter minor_collections)"
    assert_equal "$(total '^ *[0-9]' 5)" "$(counter major_slices)"
    assert_equal "$(total '^ *[0-9]' 6)" "$(counter major_collections)"
    assert_between "$(total '^ *[0-9]' 7)" 0 $(($(counter pause_total_ns) / 1000000))
    assert_between "$(awk '/^ *[0-9]/ { kib = $3 } END { print kib }' out)" \
        $(($(counter live_words) / 128)) 1e6
}

assert_every_pause_has_a_stack() {
    assert_equal "$(total '^minor pause of [0-9]+ us' 0)" "$(counter minor_collections)"
    assert_equal "$(total '^slice pause of [0-9]+ us' 0)" "$(counter major_slices)"
    assert_equal "$(total ' (work|main)(\+|$)' 0)" \
        $(($(counter minor_collections) + $(counter major_slices)))
    assert_match ' make_scrap\b' out
}

assert_folded_stacks_estimate_counters() {
    local bytes=$(($(counter allocated_words) * 8))
    assert_equal "$(grep -cvE '(^|;)work;(keep_cells;kept|make_scrap;scrap) [0-9]+$' out)" 0
    assert_estimate "$(total ';kept ' 2)" $((bytes / 10))
    assert_estimate "$(total ';scrap ' 2)" $((bytes * 9 / 10))
}
