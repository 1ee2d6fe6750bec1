#!/bin/bash
# How a report shows leak suspects. tests/analysis/leaks.c tests who is one.
# shellcheck source=tests/views/support.sh
source "$(dirname "$0")/support.sh"

# A sample of 80,000 bytes every 100 ms, for ten seconds.
leak() {
    echo 'info 1e-4'
    printf 'at %d\nmalloc 1 1 leak\n' {0..9900000..100000}
}

test_a_suspect_is_shown_with_its_growth() {
    leak | compose t
    assert_equal "$(query '[.leak_suspects[].function]' report t)" '["leak"]'
    assert_between "$(jq '.leak_suspects[0].growth_bytes_per_second' json)" 760000 840000
    assert_match '^ +7[0-9]{2} KiB/s ±[0-9]+% +7.63 MiB +leak ' <(memgc report t)
}

test_a_suspect_with_nothing_live_is_explained() {
    { leak && echo 'at 12000000' && printf 'free %d\n' {0..99}; } | compose t
    assert_match 'until the program tidied up' <(memgc report t)
}

run_tests
