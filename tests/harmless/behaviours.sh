#!/bin/bash
# A program cannot tell that it is watched, whatever it does and however memgc comes to it.
# shellcheck source=tests/harmless/harness.sh
source "$(dirname "$0")/harness.sh"

# If each stop began a timeout anew, these waits would never end, and nor would this test.
test_a_wait_ends_however_often_it_is_stopped() {
    [[ -e /proc/self/sched ]] || skip 'needs /proc/PID/sched'
    local name names=(epoll_wait sigtimedwait socket_timeout) flags='' steps
    # Only root can read a filter, and not from under one.
    if ((UID == 0)) && grep -q '^Seccomp:.0' /proc/self/status; then
        names+=(socket_timeout_under_a_filter)
    fi
    for name in "${names[@]}"; do
        rm -f t.ctf* steps
        WAIT_MS=700 mode_launched "$BEHAVE" "$name" >seen
        steps=$(stat -c %s steps)
        wait_until snapshot_and_count $((steps + 1))
        finish
        assert_no_match 'EINTR|lasted' seen
    done
}

test_a_timeout_under_a_filter_that_cannot_be_read_is_not_stopped() {
    need setpriv
    local unprivileged=()
    ((UID != 0)) || unprivileged=(setpriv --bounding-set -sys_admin --inh-caps -sys_admin)
    start "${unprivileged[@]}" "$BEHAVE" long_socket_timeout_under_a_filter >seen
    assert_status 1 "${unprivileged[@]}" memgc why --pid "$pid"
    assert_match 'cannot be stopped unnoticed' err
    finish
    assert_no_match 'the call' seen
}

test_a_thread_needs_no_tracer_to_go_on() {
    local name
    # A thread that has lost its tracer waits a second for it, so it may be late.
    for name in writes_to_a_pipe inline_epoll_wait; do
        LATE_MS=0 MODES=keeper_killed check_behaviour $name
    done
}

test_an_attach_that_would_cut_a_call_short_loads_nothing() {
    start "$BEHAVE" peek_that_waits_for_all >seen
    assert_status 1 attach
    assert_match 'cannot be stopped unnoticed' err
    assert_no_match libmemgc "/proc/$pid/maps"
    finish
    assert_no_match 'the call' seen
}

test_a_shell_runs_its_trap_for_no_copy_of_its_child() {
    local shell flags=''
    for shell in bash sh; do
        rm -f t.ctf* traps
        # shellcheck disable=SC2016 # for that shell
        mode_launched $shell -c 'trap "echo >>traps" CHLD; "$0" poll >seen & wait $!; exit 0' "$BEHAVE"
        repeat take_snapshot
        [[ ! -e traps ]] || fail "$shell has run its trap"
        finish
    done
}

snapshot_and_count() {
    take_snapshot
    has_made_steps "$1"
}

define_behaviour_tests
run_tests
