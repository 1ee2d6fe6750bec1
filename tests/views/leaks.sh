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

test_growth_that_was_tidied_up_is_no_suspect() {
    { leak && echo 'at 12000000' && printf 'free %d\n' {0..99}; } | compose t
    assert_equal "$(query '[.leak_verdict, .leak_suspects, .other_growth[].reason]' report t)" \
        '["none",[],"tidied"]'
    memgc report t >out
    assert_match 'until the program tidied up' out
    assert_no_match '/s.* leak ' out
}

test_none_found_differs_from_too_little_data() {
    compose plenty <<<$'info 1e-4\nmalloc 1000000 100 table\nat 1000000'
    compose scant <<<$'info 1e-4\nmalloc 10000 1 table\nat 1000000'
    assert_match '^Leak suspects: none found$' <(memgc report plenty)
    assert_match '^Leak suspects: too little data to tell$' <(memgc report scant)
    assert_equal "$(query .leak_verdict report scant)" '"too_little_data"'
}

# worker START-US SITE SECONDS
worker() {
    echo "info 1e-4 $1"
    echo 'fact run 7'
    seq -f $'at %.0f\nmalloc 1 1 '"$2" 0 20000 "${3}000000"
}

test_a_parent_that_left_a_daemon_is_not_blamed() {
    worker 1000000 load_config 6 | compose parent
    worker 7000000 handle 4 | compose daemon
    assert_equal "$(query '[.leak_suspects[].function, .other_growth[].reason]' report parent daemon)" \
        '["handle","process_ended"]'
}

test_of_a_runs_processes_only_those_that_last_are_suspects() {
    compose shell <<<$'info 1e-4 1000000\nfact run 7\nat 10000000'
    worker 1000000 server 8 | compose server
    worker 2000000 job 1 | compose first
    worker 10000000 job 1 | compose last
    assert_equal "$(query '[.leak_suspects[].function]' report shell server first last)" '["server"]'
}

run_tests
