#!/bin/bash
# Sits out the whole of a program's patience, so it is apart from the quick tests.
# shellcheck source=tests/record/support.sh
source "$(dirname "$0")/support.sh"

test_a_recorder_that_stands_still_does_not_hang_the_program() {
    start_waiting
    kill -STOP "$recorder"
    trap 'kill -CONT "$recorder" 2>/dev/null || true' EXIT
    touch go
    wait_until grep -q finished out
    kill -CONT "$recorder"
    assert_exits "$supervisor" 0
    assert_one_warning 'the recorder stood still'

    # The trace has all that was in the pool, and no false leak.
    assert_between "$(total objects churn_blocks t.ctf)" 10000 299999
    assert_between "$(total objects churn_blocks --by live t.ctf)" 0 1
}

run_tests
