#!/bin/bash
# Several processes on one clock, in traces whose truth is known.
# shellcheck source=tests/views/support.sh
source "$(dirname "$0")/support.sh"

# process FILE PID START-MS LENGTH-MS SAMPLES: a process of run 1 that holds one block to its end.
process() {
    compose "$1" <<END
        info 1 $((1000000000 + $3 * 1000)) $2
        fact run 1
        at 1000
        malloc $5 $5 in_$1
        at $(($4 * 1000))
END
}

# A parent of 10 s, two children one after the other, and a third that stays to the end.
family() {
    process parent 10 0 10000 100
    process first 11 1000 2000 1000
    process second 12 4000 2000 2000
    process worker 13 7000 2990 400
}

everyone=(second worker parent first)

test_live_bytes_keep_ended_processes_and_say_so() {
    family
    assert_equal "$(query '.summary | [.live_bytes, .ended_live_bytes]' report "${everyone[@]}")" \
        '[28000,24000]'
    assert_match '^Live at end .* 23\.4 KiB was in 2 processes that had ended' \
        <(memgc report "${everyone[@]}")
}

test_processes_can_be_listed_and_picked() {
    family
    assert_equal "$(query '[.sites[] | [.pid, .running]]' report --group process "${everyone[@]}")" \
        '[[12,false],[11,false],[13,true],[10,true]]'
    assert_equal "$(functions --running "${everyone[@]}")" 'in_worker=400 in_parent=100'
    assert_equal "$(functions --process 11 --process 13 "${everyone[@]}")" \
        'in_first=1000 in_worker=400'
    assert_equal "$(functions --process 11 first)" 'in_first=1000'
    assert_status 1 memgc report --process 99 "${everyone[@]}"
    assert_match 'no trace is of such a process' err
    assert_status 2 memgc report --process first first
}

test_a_program_that_was_replaced_is_not_running() {
    process shell 10 0 5 100
    process program 10 5 5 200
    assert_equal "$(functions --running shell program)" 'in_program=200'
}

test_each_run_has_an_end_of_its_own() {
    family
    compose later <<<$'info 1 1010000100 20\nfact run 2\nmalloc 7 7 in_later\nat 9000000'
    assert_equal "$(functions --running later "${everyone[@]}")" \
        'in_worker=400 in_parent=100 in_later=7'
}

test_times_count_from_the_start_of_the_run() {
    family
    assert_equal "$(functions --from 3s --to 5s "${everyone[@]}")" 'in_second=2000'
    assert_equal "$(functions --live-at 5s "${everyone[@]}")" 'in_second=2000 in_parent=100'
}

run_tests
