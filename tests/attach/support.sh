# shellcheck shell=bash
# What the tests of attaching share.
# shellcheck source=tests/record/support.sh
source "$(dirname "${BASH_SOURCE[0]}")/../record/support.sh"

PATH=$(programs_of attach):$PATH

# start COMMAND...: runs it until it has made the file `ready`, and sets `pid`.
start() {
    [[ $(uname -m) == x86_64 ]] || skip 'needs x86-64'
    ((UID == 0)) || ! grep -qs '[1-3]' /proc/sys/kernel/yama/ptrace_scope || skip 'may not ptrace'
    rm -f ready stop
    "$@" &
    pid=$! job=$!
    # shellcheck disable=SC2064 # the pid is that of now
    trap "touch '$PWD/stop'; kill -KILL $pid 2>/dev/null || :" EXIT
    wait_until test -e ready
}

# finish: the program has noticed nothing.
finish() {
    touch stop
    assert_exits "$job" 0
    trap - EXIT
}

# attach OPTION...: records `pid` into t.ctf for a moment.
attach() {
    memgc record --pid "$pid" --duration 200ms -o t.ctf "$@"
}

# begin_recording OPTION...: the same until end_recording. Sets `supervisor`.
begin_recording() {
    rm -f t.ctf
    memgc record --pid "$pid" -o t.ctf "$@" &
    supervisor=$!
    wait_until test -s t.ctf
    wait_until is_intercepted
}

end_recording() {
    kill -INT "$supervisor"
    assert_exits "$supervisor" 0
}

# sees FUNCTION REPORT-ARGUMENT...: it has a row in the report.
sees() {
    memgc report --json --group function "${@:2}" 2>/dev/null |
        jq -e --arg name "$1" 'any(.sites[]; .function | test($name))' >/dev/null
}

# Some of the program's code is patched.
is_intercepted() {
    intercepted "$pid"
}

is_restored() {
    ! is_intercepted
}

# The processes of memgc that name `pid` on their command lines, which this test has started.
recorders() {
    pgrep -f "^[^ ]*memgc record --pid $pid " || :
}

has_no_recorder() {
    [[ -z $(recorders) ]]
}

# attach_often COUNT LOOP...: each tenth time, memgc is killed at a random moment, and each
# twentieth its keeper and its recorder are too.
attach_often() {
    start service "${@:2}"
    local round victims delay
    echo "TEST_SEED=${TEST_SEED:=1}"
    RANDOM=$TEST_SEED
    for ((round = 1; round <= $1; round++)); do
        if ((round % 10)); then
            memgc record --pid "$pid" --duration 1ms -o t.ctf 2>err || fail "round $round: $(<err)"
        else
            printf -v delay '0.%04d' $((RANDOM % 300))
            memgc record --pid "$pid" --duration 5ms -o t.ctf 2>/dev/null &
            victims=$!
            sleep "$delay"
            ((round % 20)) || victims+=" $(cat /proc/$!/task/*/children 2>/dev/null || :)"
            # shellcheck disable=SC2086 # a list
            kill -KILL $victims 2>/dev/null || :
            wait $! 2>/dev/null || :
            wait_until has_no_recorder
        fi
        rm -f t.ctf*
    done
    finish
}
