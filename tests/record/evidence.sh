#!/bin/bash
# Runs are kept apart, and a report says how each process ended and what is missing.
# shellcheck disable=SC2016 # inner shells expand these
# shellcheck source=tests/record/support.sh
source "$(dirname "$0")/support.sh"

# summary FILTER REPORT-ARGUMENT...
summary() {
    memgc report --json "${@:2}" | jq -c ".summary | $1"
}

# run_into_folder OPTION-OR-COMMAND...
run_into_folder() {
    memgc record --rate 1 --output-dir logs/runs "$@"
}

test_a_restart_keeps_the_run_that_was_killed() {
    assert_status 137 run_into_folder subject die 9
    run_into_folder sh -c 'subject keep 3; subject keep 4; :'
    assert_equal "$(kept logs/runs/run-0001-*) $(kept logs/runs/latest)" '1000 7'
    assert_equal "$(kept logs/runs)" 7
    assert_status 0 memgc report logs/runs/run-0001-*
    assert_match '^Ended +killed by SIGKILL$' out
    assert_match '^Dropped +nothing$' out
}

test_every_view_takes_a_folder() {
    run_into_folder sh -c 'subject keep 3; subject keep 4; :'
    memgc export -o logs/runs/latest/page.html logs/runs/latest
    local view
    for view in report pauses why info dump 'export --format folded' 'diff logs/runs/latest'; do
        # shellcheck disable=SC2086 # a view is several words
        assert_status 0 memgc $view logs/runs/latest
    done
    assert_equal "$(memgc dump logs/runs/latest | grep -c 'alloc.*keep_blocks')" 7
}

test_a_command_that_cannot_run_leaves_no_folder() {
    run_into_folder subject keep 3
    assert_status 127 run_into_folder ./absent
    assert_equal "$(find logs/runs -name 'run-*' | wc -l) $(kept logs/runs/latest)" '1 3'
    assert_status 2 run_into_folder -o t.ctf true
    touch file
    assert_status 1 memgc record --output-dir file true
    assert_match 'cannot make a folder in file: Not a directory' err
}

test_a_loop_of_restarts_is_bounded_and_spares_the_long_run_before_it() {
    run_into_folder --max-size 1M subject keep 5000
    run_into_folder --max-size 1M subject keep 2
    echo mine >"$(realpath logs/runs/latest)/notes"
    for _ in {1..13}; do
        run_into_folder --max-size 1M subject keep 1
    done
    assert_equal "$(find logs/runs -name memgc.ctf | wc -l)" 10
    assert_equal "$(kept logs/runs/run-0001-*)" 5000
    assert_equal "$(ls logs/runs/run-0002-*)" notes
}

test_the_children_of_an_earlier_run_are_left_out() {
    record sh -c 'subject keep 100; :'
    record sh -c 'subject keep 1; :'
    assert_equal "$(kept t.ctf* 2>err)" 1
    assert_one_warning 'left out .* earlier run'
}

test_the_report_says_how_each_process_ended() {
    assert_status 3 record sh -c 'subject die 0; subject die 11; subject keep 1; exit 3'
    assert_equal "$(summary '[.endings[] | .status // -.signal] | sort' t.ctf*)" '[-11,0,3,7]'
    assert_status 0 memgc report t.ctf*
    assert_match '^Ended +1 by a signal, 2 with a failure, 1 with status 0$' out
    assert_match 'subject \(process [0-9]+\): killed by SIGSEGV' out
}

test_removed_traces_are_counted_and_images_of_the_command_are_bounded() {
    echo 'if [ "$1" -gt 0 ]; then exec sh again $(($1 - 1)); fi; exec subject keep 7' >again
    assert_status 0 memgc record --rate 1 --max-size 64K -o t.ctf sh again 100
    assert_between "$(cat t.ctf* | wc -c)" 1 $((5 * 64 * 1024))
    assert_equal "$(summary '.files + .removed_traces' t.ctf*) $(kept t.ctf*)" '102 7'
    assert_status 0 memgc report t.ctf*
    assert_match '^Missing +[0-9]+ traces were removed by --max-size' out
    assert_no_match 'Dropped +nothing' out
}

test_unrecorded_processes_and_empty_files_show_in_the_report() {
    record subject fork-without-descriptors
    touch t.ctf.1
    assert_status 0 memgc report t.ctf*
    assert_match '^Missing +1 process was not recorded' out
    assert_match '1 file is empty' out
    assert_no_match 'Dropped +nothing' out
}

test_the_flight_recorder_keeps_the_last_snapshot_of_each_heap() {
    memgc record --rate 1 --max-size 256K -o t.ctf embedder two-heaps
    memgc dump --extra t.ctf >events
    assert_match ' window$' events
    assert_equal "$(memgc why --json t.ctf | jq .heaps)" 2
}

test_a_further_process_is_compacted_and_answers_requests_for_paths() {
    run_into_folder --max-size 256K env embedder serve >/dev/null &
    wait_until test -e ready
    local trace
    wait_until compgen -G 'logs/runs/latest/memgc.ctf.*' >traces
    trace=$(<traces)
    wait_until eval 'memgc dump --extra "$trace" | grep " window$"'
    for _ in 1 2; do
        assert_status 0 memgc why --refresh "$trace"
        assert_no_match snapshot err
        assert_match 'root "cells"' out
    done
    touch go
    wait $!
    assert_whole "$trace"
    assert_equal "$(ls -A logs/runs/latest/)" "$(ls logs/runs/latest/)"
}

has_traces() {
    (($(find . -name 't.ctf.*' -size +0 | wc -l) >= $1))
}

# start_crowd COUNT: records that many processes, which wait until the descriptor `gate` is closed.
start_crowd() {
    mkfifo gate
    exec {gate}<>gate
    (
        ulimit -n 64
        exec memgc record --rate 1 -o t.ctf bash -c 'exec 3<gate
            for ((i = 0; i < $0; i++)); do (read -ru 3; exit 5) & done; wait' "$1" {gate}>&-
    ) >out 2>err &
    supervisor=$!
    wait_until has_traces "$1"
    recorder=$(pgrep -P "$supervisor" -x memgc)
}

test_a_crowd_takes_no_more_threads_or_descriptors_and_is_all_recorded() {
    need pgrep
    start_crowd 150
    assert_between "$(find "/proc/$recorder/task" -mindepth 1 -maxdepth 1 | wc -l)" 1 7
    assert_between "$(find "/proc/$recorder/fd" -mindepth 1 | wc -l)" 1 44
    memgc info "$(find . -name 't.ctf.*' | head -n 1)" >/dev/null 2>live
    assert_match 'still being recorded' live
    mv "$(find . -name 't.ctf.*' | head -n 1)" t.ctf.0
    exec {gate}>&-
    assert_exits "$supervisor" 0
    assert_equal "$(<err)" ''
    assert_equal "$(summary '[.files, .incomplete_files, .unrecorded_processes]' t.ctf*)" '[151,0,0]'
    assert_equal "$(summary '[.endings[] | select(.status == 5)] | length' t.ctf*)" 150
}

run_tests
