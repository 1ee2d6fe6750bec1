#!/bin/bash
# Process trees, and programs that pull the ground from under a recorder.
# shellcheck source=tests/record/support.sh
source "$(dirname "$0")/support.sh"

count() {
    echo $#
}

test_forks_among_allocating_threads_give_a_trace_each_and_no_event_twice() {
    record subject fork-among-threads
    assert_equal "$(count t.ctf.*)" 10
    assert_whole t.ctf*
    assert_equal "$(kept_alone t.ctf)" 7
    assert_equal "$(kept t.ctf.*)" 1000
    assert_equal "$(total objects churn_blocks t.ctf.*)" 0
}

test_posix_spawn_vfork_and_exec_give_a_trace_for_each_image() {
    record "$(command -v subject)" spawn-and-exec
    assert_equal "$(count t.ctf*)" 4
    assert_whole t.ctf*
    assert_equal "$(kept_alone t.ctf)" 2
    assert_equal "$(kept t.ctf*)" 1112
}

test_a_shell_script_adds_up() {
    record sh -c 'subject keep 1 | subject keep 10; subject keep 100 & (cd / && subject keep 1000); wait'
    assert_whole t.ctf*
    assert_equal "$(kept t.ctf*)" 1111
}

test_a_view_of_a_wrappers_trace_shows_the_program() {
    record env subject keep 1000
    assert_equal "$(kept t.ctf 2>err) $(kept t.ctf* 2>>err)" '1000 1000'
    assert_equal "$(<err)" ''
}

test_the_rate_can_be_given_in_bytes() {
    memgc record --rate 512K -o t.ctf -- subject keep 1 2>err
    assert_equal "$(memgc info --json t.ctf | jq '8 / .sample_rate | round')" 524288
    assert_status 2 memgc record --rate 4B -- true
    assert_status 2 memgc record --rate 4096 -- true
}

test_traces_of_an_earlier_run_are_pointed_out_and_kept() {
    echo old >t.ctf.123
    assert_status 0 record subject keep 1
    assert_one_warning '1 older file'
    assert_equal "$(<t.ctf.123)" old
}

test_a_child_made_behind_the_back_of_libc_does_not_spoil_the_trace() {
    record subject fork-behind-libc
    assert_whole t.ctf
    assert_equal "$(kept t.ctf) $(total objects churn_blocks t.ctf)" '10 0'
}

test_a_daemon_is_recorded_after_the_command_has_returned() {
    assert_equal "$(record subject daemonise 2>&1)" ''
    assert_whole t.ctf
    wait_until test -e ready
    touch go
    wait_until holds 321 t.ctf
    wait_until is_whole t.ctf*
}

test_reused_descriptors_get_none_of_our_bytes() {
    record subject reuse-descriptors
    [[ -e theirs && ! -s theirs ]]
    assert_whole t.ctf
    assert_equal "$(kept t.ctf)" 100
}

test_a_process_that_has_dropped_everything_and_its_child_are_recorded() {
    chroot / true 2>/dev/null || skip 'needs root'
    record subject drop-privileges
    assert_whole t.ctf*
    assert_equal "$(kept_alone t.ctf) $(kept t.ctf.*)" '1 10'
}

test_a_child_that_cannot_join_is_reported() {
    assert_status 0 record subject fork-without-descriptors
    assert_one_warning 'child process could not reach the recorder: Too many open files'
    assert_equal "$(kept t.ctf*)" 1
}

test_more_threads_than_lanes_lose_nothing_and_are_named() {
    record subject crowd
    assert_whole t.ctf
    assert_equal "$(total objects churn_blocks t.ctf)" 300000
    assert_equal "$(total objects churn_blocks --by live t.ctf)" 0
    memgc report --group thread t.ctf >out
    assert_match worker out
}

test_a_program_under_valgrind_is_recorded() {
    need valgrind
    if ! LD_PRELOAD=$PRELOAD valgrind -q --tool=none subject keep 1 2>err; then
        assert_match 'debuginfo reader' err
        skip "valgrind cannot read this build's DWARF"
    fi
    record valgrind -q --tool=none subject keep 77
    assert_equal "$(kept t.ctf*)" 77
}

run_tests
