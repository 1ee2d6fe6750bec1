#!/bin/bash
# Checks the pool's ordering argument with spin.
# shellcheck source=tests/support/tap.sh
source "$(dirname "$0")/../support/tap.sh"

# verify [SPIN-OPTION...]: leaves the verifier's output in `out`.
verify() {
    need spin gcc
    spin "$@" -a "$SRCDIR/tests/record/pool.pml"
    gcc -w -DSAFETY -o pan pan.c
    ./pan -m100000 -w22 >out
}

test_every_interleaving_keeps_the_order_and_loses_nothing() {
    verify
    assert_match 'errors: 0$' out
    assert_no_match 'depth too small|not completed' out
}

test_the_model_finds_each_planted_fault() {
    local fault
    for fault in COUNT_LAST NO_LIMIT PUBLISH_EARLY NO_ROOM_CHECK; do
        verify "-D$fault"
        assert_match 'assertion violated' out
    done
}

run_tests
