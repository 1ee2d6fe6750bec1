#!/bin/bash
# Sits out the whole of a program's patience, so it is apart from the quick tests.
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
    assert_match 'the recorder stood still' err

    # The trace has all that was in the pool, and no false leak.
    assert_between "$(total objects churn_blocks t.ctf*)" 10000 299999
    assert_between "$(total objects churn_blocks --by live t.ctf*)" 0 1
}

run_tests
