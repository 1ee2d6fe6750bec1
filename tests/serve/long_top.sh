#!/bin/bash
# memgc top, like memgc serve, lets go of stacks that are in no trace any more.
# shellcheck source=tests/support/tap.sh
source "$(dirname "$0")/../support/tap.sh"

# The total of the latest frame that top has printed.
total() {
    sed -n 's/^allocated .*, \(.*\) in all$/\1/p' frames | tail -n 1
}

total_is_not() {
    [[ $(total) != "$1" ]]
}

test_a_site_keeps_its_total_when_its_old_stacks_are_dropped() {
    mkfifo orders
    memgc record --rate 1 --max-size 64K -o t.ctf -- "$BUILDDIR/tests/serve/wanderer" <orders &
    local orders before
    exec {orders}>orders
    wait_until test -e t.ctf
    memgc top --interval 100ms t.ctf >frames {orders}>&- &
    for _ in {1..10}; do
        before=$(total)
        echo 1000 >&"$orders"
        wait_until total_is_not "$before"
    done
    exec {orders}>&-
    wait $!
    tail -n 2 frames >last
    assert_match " $(total)  descend " last
}

run_tests
