# shellcheck shell=bash
# Runs a behaviour alone and then in each mode, and compares all that the program saw: see
# behaviour.h. REPEATS is how often a mode disturbs one run, and TEST_SEED chooses the moments.
# shellcheck source=tests/attach/support.sh
source "$(dirname "${BASH_SOURCE[0]}")/../attach/support.sh"

: "${REPEATS:=2}" "${TEST_SEED:=1}" "${MODES:=launched attached cpu snapshotted unrecorded killed}"
BEHAVE=$(programs_of harmless)/behave
export PLUGIN=$BUILDDIR/tests/harmless/.libs/plugin.so

pause_at_random() {
    local delay
    printf -v delay '0.%04d' $((RANDOM % 300))
    sleep "$delay"
}

# memgc_or_refusal FLAG ARGUMENT...: memgc succeeds, unless the behaviour has that flag.
memgc_or_refusal() {
    pause_at_random
    memgc "${@:2}" >out 2>err || [[ $flags == *"$1"* ]] || fail "memgc ${*:2}: $(<err)"
    assert_no_match 'still pass' err
}

attach_briefly() {
    memgc_or_refusal may-refuse-attach record --pid "$pid" --duration 10ms -o t.ctf "$@"
}

take_snapshot() {
    memgc_or_refusal may-refuse-snapshot why --refresh t.ctf
    [[ $flags == *may-refuse-snapshot* ]] || assert_match renew_sampled_block out
}

kill_supervisor() {
    memgc record --pid "$pid" --duration 10ms -o t.ctf 2>/dev/null &
    pause_at_random
    kill -KILL $! 2>/dev/null || :
    wait $! 2>/dev/null || :
    wait_until has_no_recorder
}

# kill_keeper [NUMBER]: the process that traces dies at that call of ptrace(), or at a random one.
kill_keeper() {
    DIE_AT=${1:-$((RANDOM % 60))} LD_PRELOAD=$BUILDDIR/tests/harmless/.libs/dying.so \
        memgc record --pid "$pid" --duration 10ms -o t.ctf 2>/dev/null || :
    wait_until has_no_recorder
    await_step
}

repeat() {
    local round
    for ((round = 0; round < REPEATS; round++)); do
        "$@"
    done
}

# Each mode starts the command that it is given, and disturbs it.

mode_launched() {
    start memgc record -o t.ctf -- "$@"
}

mode_attached() {
    start "$@"
    repeat attach_briefly
}

mode_snapshotted() {
    mode_launched "$@"
    repeat take_snapshot
}

mode_unrecorded() {
    start "$@"
    repeat memgc_or_refusal may-refuse-snapshot why --pid "$pid"
}

mode_cpu() {
    start "$@"
    repeat attach_briefly --cpu 1000
    [[ $flags != *may-refuse-attach* ]] || return 0
    rm t.ctf*
    memgc record --pid "$pid" --cpu 1000 -o t.ctf 2>/dev/null &
    local supervisor=$!
    wait_until test -s t.ctf
    wait_until is_intercepted
    touch renew
    wait_until test ! -e renew
    repeat take_snapshot
    kill -TERM "$supervisor"
    wait "$supervisor" || :
}

mode_killed() {
    start "$@"
    repeat kill_supervisor
}

# This can cost a borrowed thread a second, so it is not among the usual modes.
mode_keeper_killed() {
    start "$@"
    repeat kill_keeper
}

# memgc tries for two seconds before it refuses, so such a behaviour has this mode alone.
mode_refused() {
    mode_launched "$@"
    assert_status 1 memgc why --refresh t.ctf
    assert_match 'cannot be stopped unnoticed' err
}

has_made_steps() {
    (($(stat -c %s steps) >= $1)) || has_ended "$pid"
}

await_step() {
    wait_until has_made_steps $(($(stat -c %s steps) + 1))
}

# check_behaviour NAME FLAG...
check_behaviour() {
    local flags=${*:2} modes=$MODES mode status=0
    [[ $flags != *must-not-be-stopped* ]] || modes=refused
    echo "TEST_SEED=$TEST_SEED"
    RANDOM=$TEST_SEED
    touch stop
    "$BEHAVE" "$1" >alone || status=$?
    ((status != SKIP_STATUS)) || skip "$(<alone)"
    [[ $status == 0 && -s alone ]] || fail "alone, it exits with $status"
    for mode in $modes; do
        echo "$mode"
        rm -f t.ctf* steps
        "mode_$mode" "$BEHAVE" "$1" >"$mode"
        # The step that was disturbed last must end.
        await_step
        finish
        diff alone "$mode" || fail "$1 sees a difference when $mode"
    done
}

# Makes a test of each row of the table.
define_behaviour_tests() {
    local table name flags
    table=$("$BEHAVE") || exit
    while read -r name flags; do
        eval "test_$name() { check_behaviour $name $flags; }"
    done <<<"$table"
}
