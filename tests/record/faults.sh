#!/bin/bash
# Whatever goes wrong, the program's result stands, the trace is valid, and the user is told once.
# shellcheck source=tests/record/support.sh
source "$(dirname "$0")/support.sh"

test_a_kill_a_crash_and_a_bare_exit_leave_every_event() {
    local signal
    for signal in 9 11 6 0; do
        assert_status $((signal ? 128 + signal : 7)) record subject die "$signal"
        assert_whole t.ctf
        assert_equal "$(kept t.ctf)" 1000
    done
}

test_a_kill_of_the_whole_process_group_leaves_every_event() {
    set -m
    record subject wait-then-flood 2>err &
    wait_until test -e ready
    kill -KILL -- -$!
    wait_until is_whole t.ctf
    assert_equal "$(kept t.ctf)" 100
}

test_a_dead_recorder_costs_one_warning() {
    start_waiting
    kill -KILL "$recorder"
    touch go
    assert_exits "$supervisor" 0
    assert_equal "$(<out)" finished
    assert_one_warning 'recorder has died'
    memgc info t.ctf
}

test_a_dead_supervisor_costs_one_warning_and_no_event() {
    start_waiting
    kill -KILL "$supervisor"
    wait_until test -s err
    touch go
    wait_until is_whole t.ctf
    assert_equal "$(<out) $(total objects churn_blocks t.ctf)" 'finished 300000'
    assert_one_warning 'has been killed'
}

test_with_both_dead_the_program_gives_the_one_warning() {
    start_waiting
    kill -STOP "$recorder"
    wait_until grep -q '^State:.T' "/proc/$recorder/status"
    kill -KILL "$supervisor"
    wait_until has_ended "$supervisor"
    kill -KILL "$recorder"
    touch go
    wait_until has_ended "$(<ready)"
    assert_equal "$(<out)" finished
    assert_one_warning 'recorder has died'
}

test_a_recorder_that_is_left_behind_ends_its_traces_on_sigterm() {
    start_waiting
    kill -KILL "$supervisor"
    wait_until test -s err
    kill -TERM "$recorder"
    wait_until has_ended "$recorder"
    assert_whole t.ctf
    touch go
    wait_until grep -q finished out
}

test_a_disk_that_is_full_from_the_start_costs_one_warning() {
    assert_status 0 memgc record --rate 1 -o /dev/full subject flood
    assert_equal "$(<out)" finished
    assert_one_warning 'No space left'
}

test_a_disk_that_fills_costs_one_warning_for_all_processes() {
    unshare --mount true 2>/dev/null || skip 'cannot make a mount namespace'
    mkdir small
    assert_status 0 unshare --mount sh -ec 'mount -t tmpfs -o size=200k none small
        memgc record --rate 1 -o small/t.ctf sh -c "subject flood; subject flood"
        cp small/* .'
    assert_equal "$(<out)" $'finished\nfinished'
    assert_one_warning 'No space left'
    assert_between "$(total objects churn_blocks "$(find . -name 't.ctf.*' -size +100k)")" 1000 299999
}

test_a_limit_on_file_size_ends_the_trace_and_not_the_program() {
    assert_status 0 limited 4700 record subject keep 800000
    assert_one_warning 'File too large'
    assert_between "$(kept t.ctf)" 10000 799999
    assert_status 0 limited 8 record subject flood
    assert_equal "$(<out)" finished
    assert_one_warning 'File too large'
}

test_a_closed_pipe_costs_one_warning() {
    mkfifo pipe
    head -c 1000 pipe >/dev/null &
    assert_status 0 memgc record --rate 1 -o pipe subject flood
    assert_equal "$(<out)" finished
    assert_one_warning 'Broken pipe'
}

test_a_program_that_writes_over_the_pool_hurts_only_its_trace() {
    assert_status 0 record subject scribble
    assert_equal "$(<out)" finished
    assert_one_warning 'written over'
    memgc info t.ctf
}

build_static() {
    : "${CC:=cc}"
    need_flags -static
    $CC -static -x c -o static - <<<'int main(void) { return 5; }'
}

test_a_static_program_is_explained_there_and_then_and_in_its_trace() {
    build_static
    assert_status 5 record ./static
    assert_one_warning 'static: it is statically linked'
    memgc report t.ctf &>out
    assert_match 'statically linked' out

    echo "#!$PWD/static" >script
    chmod +x script
    assert_status 5 record ./script
    assert_one_warning 'static: it is statically linked'
}

test_a_setuid_program_is_explained() {
    copy_as_setuid subject
    assert_status 0 record ./subject flood
    assert_equal "$(<out)" finished
    assert_one_warning 'setuid'
}

run_tests
