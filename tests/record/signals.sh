#!/bin/bash
# A launched program gets each signal once, and its own reach its parent.
# shellcheck source=tests/record/support.sh
source "$(dirname "$0")/support.sh"

# start_job [ARGUMENT]: records `signalled` in a process group of its own. Sets `job` and `children`.
start_job() {
    need pgrep
    rm -f ready
    set -m
    memgc record -o t.ctf signalled "$@" 2>err &
    job=$!
    set +m
    wait_until test -e ready
    mapfile -t children < <(pgrep -P "$job")
}

# assert_received COUNT: signals are passed on in order, so this one comes after any duplicate.
assert_received() {
    kill -RTMIN+1 "$job"
    assert_exits "$job" "$1"
    assert_whole t.ctf
}

test_signals_to_the_command_and_to_its_group_each_arrive_once() {
    local own_group
    for own_group in '' yes; do
        start_job $own_group
        kill -RTMIN -- "$job" "-$job" "-$job" "$job" "-$job"
        assert_received 5
    done
}

test_a_signal_to_every_process_arrives_once_in_either_order() {
    local own_group
    for own_group in '' yes; do
        start_job $own_group
        kill -RTMIN "$job" "${children[@]}"
        kill -RTMIN "${children[@]}" "$job"
        assert_received 2
    done
}

test_a_signal_to_all_that_have_one_name_arrives_once() {
    local named
    start_job
    mapfile -t named < <(pgrep -P "$job" memgc)
    kill -RTMIN "$job" "${named[@]}"
    assert_received 1
    start_job
    mapfile -t named < <(pgrep -P "$job" -f signalled)
    kill -RTMIN "$job" "${named[@]}"
    assert_received 1
}

test_a_signal_to_a_stopped_job_arrives_once() {
    start_job
    kill -TSTP -- "-$job"
    wait_until grep -q '^State:.T' "/proc/$job/status"
    kill -RTMIN -- "-$job"
    kill -CONT "$job"
    wait_until grep -q '^State:.[SR]' "/proc/$job/status"
    kill -RTMIN+1 "$job"
    wait_until has_ended "$job"
    assert_exits "$job" 1
}

# signals_of_parent COMMAND: what a shell that records this shell command gets.
signals_of_parent() {
    need setsid
    # shellcheck disable=SC2016 # the inner shell expands it
    setsid --wait bash -c 'trap "echo got" RTMIN; memgc record -o t.ctf bash -c "$0"; :' "$1" 2>err
}

test_a_signal_to_the_parent_reaches_it_even_as_the_last_act() {
    # shellcheck disable=SC2016 # the inner shell expands it
    assert_equal "$(signals_of_parent 'kill -RTMIN $PPID')" got
}

test_the_programs_signal_to_its_group_reaches_the_parent_once() {
    assert_equal "$(signals_of_parent 'trap : RTMIN; kill -RTMIN 0')" got
}

test_a_program_that_was_to_die_with_its_parent_does() {
    need setpriv
    bash -c 'setpriv --pdeathsig KILL memgc record -o t.ctf subject wait-then-flood; :' >out 2>err &
    wait_until test -s ready
    kill -KILL $!
    wait_until has_ended "$(<ready)"
    wait_until is_whole t.ctf
}

run_tests
