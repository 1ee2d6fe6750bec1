#!/bin/bash
# A program goes on while its recorder stands still.
# shellcheck source=tests/record/support.sh
source "$(dirname "$0")/support.sh"

# If each later command waited too, wait_until would give up.
test_a_recorder_that_stands_still_costs_the_whole_tree_one_wait() {
    # shellcheck disable=SC2016 # the recorded shell expands it
    memgc record --rate 1 -o t.ctf sh -c 'subject wait-then-flood
        for i in $(seq 40); do subject keep 1; done; exit 3' >out 2>err &
    supervisor=$!
    wait_until test -e ready
    recorder=$(recorder_of "$supervisor")
    kill -STOP "$recorder"
    trap 'kill -CONT "$recorder" 2>/dev/null || true' EXIT
    touch go
    wait_until has_ended "$supervisor"
    assert_exits "$supervisor" 3
    assert_match finished out
    assert_one_warning "the recorder, process $recorder, stands still"

    kill -CONT "$recorder"
    wait_until has_ended "$recorder"

    # The trace has all that was in the pool, a count of the rest, and no false leak.
    assert_no_match 'cut short' err
    assert_between "$(memgc report --json t.ctf | jq .summary.dropped_samples)" 200000 1e9
    assert_between "$(total objects churn_blocks t.ctf*)" 10000 299999
    assert_between "$(total objects churn_blocks --by live t.ctf*)" 0 1
}

test_deaths_that_do_not_fit_end_the_trace_and_not_the_program() {
    memgc record --rate 1 -o t.ctf subject wait-then-free >out 2>err &
    supervisor=$!
    wait_until test -e ready
    recorder=$(recorder_of "$supervisor")
    kill -STOP "$recorder"
    trap 'kill -CONT "$recorder" 2>/dev/null || true' EXIT
    touch go
    assert_exits "$supervisor" 0
    kill -CONT "$recorder"
    wait_until has_ended "$recorder"
    assert_match 'the recorder stood still' err
    assert_equal "$(memgc info --json t.ctf | jq .complete)" false
}

run_tests
