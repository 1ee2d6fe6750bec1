#!/bin/bash
# Leak suspects: what keeps growing is named, and what is merely large, or garbage, is not.
# shellcheck source=tests/views/support.sh
source "$(dirname "$0")/support.sh"

# suspects RATE STEP [LAST]: runs awk statements at each of 1,000 steps i of 10 ms, and then once
# more, and prints the suspects. new(HEAP, SITE) returns a block of one sample.
suspects() {
    awk "function new(heap, site) { print heap, 1, 1, site; return blocks++ }
         BEGIN { blocks = 0; print \"info $1\"
                 for (i = 0; i < 1000; i++) { print \"at\", i * 10000; new(\"minor\", \"busy\")
                                              print \"free\", blocks - 1; $2 }
                 ${3:-} }" | compose t
    query '[.leak_suspects[].function]' report t
}

test_a_leak_is_told_from_caches_that_are_far_larger() {
    assert_equal "$(suspects 1e-4 '
        if (i % 10 == 0) new("malloc", "leak")
        if (i % 20 == 0) new("malloc", "slower")
        for (k = 0; k < 5; k++) {
            if (i < 550) new("malloc", "slow_to_fill")
            if (i >= 200) print "free", cache[i % 200, k]
            cache[i % 200, k] = new("malloc", "turns_over")
        }
        if (i == 900) for (k = 0; k < 500; k++) new("malloc", "late_burst")')" '["leak","slower"]'
    assert_between "$(jq '.leak_suspects[0].growth_bytes_per_second' json)" 760000 840000
    assert_match '^ +7[0-9]{2} KiB/s ±[0-9]+% +7.63 MiB +leak ' <(memgc report t)
}

test_a_few_samples_are_not_enough() {
    assert_equal "$(suspects 1e-4 'if (i % 150 == 0) new("malloc", "few")')" '[]'
    assert_equal "$(suspects 1 'if (i % 150 == 0) new("malloc", "few")')" '["few"]'
}

test_young_garbage_is_no_leak_but_what_is_promoted_may_be() {
    assert_equal "$(suspects 1e-4 'new("minor", "young"); print "promote", new("minor", "old")')" \
        '["old"]'
}

test_garbage_that_piles_up_between_collections_is_no_leak() {
    local period
    for period in 37 90 160 245 330; do
        assert_equal "$(suspects 1 "pile[count++] = new(\"major\", \"saw\")
            if (i % $period == 0) while (count) print \"free\", pile[--count]")" '[]'
    done
}

test_garbage_that_is_found_only_at_the_end_is_no_leak() {
    local step='kept[i] = new("major", "kept"); junk[i] = new("major", "junk")'
    assert_equal "$(suspects 1e-4 "$step" 'print "snapshot 1"
        for (i in junk) print "path", junk[i] "\npath", kept[i], "root"
        print "done 1"')" '["kept"]'
    assert_equal "$(functions --by live t)" 'kept=1000'
    assert_equal "$(suspects 1e-4 "$step" 'for (i in junk) print "free", junk[i]')" '["kept"]'
}

test_tidying_up_at_exit_does_not_hide_growth() {
    assert_equal "$(suspects 1e-4 'held[i] = new("malloc", "freed")' \
        'print "at 12000000"; for (i in held) print "free", held[i]')" '["freed"]'
    memgc report t >out
    assert_match 'until the program tidied up' out
    assert_equal "$(suspects 1e-4 'held[i] = new("major", "destroyed")' 'print "snapshot 1"
        for (i in held) print "path", held[i], "root"
        print "done 1"; for (i in held) print "free", held[i]')" '["destroyed"]'
}

test_a_heap_that_is_filled_and_then_left_alone_is_no_leak() {
    assert_equal "$(suspects 1e-4 'new("malloc", "cache")' 'print "at 60000000"')" '[]'
}

test_only_a_flight_recorders_window_is_judged() {
    assert_equal "$(suspects 1e-4 '
        if (i == 800) print "window"
        if (i >= 800 || i % 8 == 0) new("malloc", "leak")
        if (i >= 800) print "free", cache[i - 800]
        if (i >= 800) new("malloc", "cache"); else cache[i] = new("malloc", "cache")')" '["leak"]'
}

run_tests
