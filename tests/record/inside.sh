#!/bin/bash
# libmemgc-record in a whole program: alone, and under memgc record.
# shellcheck source=tests/record/support.sh
source "$(dirname "$0")/support.sh"

export MEMGC_RATE=1

sources() {
    local site
    for site in keep_cells keep_arena_blocks keep_blocks; do
        total objects "$site" "$1"
    done | xargs
}

test_a_trace_from_the_environment_reports_with_full_names() {
    local program
    for program in embedder embedder-shared; do
        MEMGC_TRACE=t.ctf assert_status 0 "$program"
        assert_equal "$(<err)" ''
        assert_whole t.ctf
        assert_equal "$(sources t.ctf)" '1000 10 0'
    done
}

test_with_the_preloaded_library_there_is_one_trace_that_has_everything() {
    local program
    for program in embedder embedder-shared; do
        assert_status 0 record "$program" start
        assert_match 'already' out
        assert_equal "$(echo ./*.ctf*)" ./t.ctf
        assert_whole t.ctf
        assert_equal "$(sources t.ctf)" '1000 10 100'
    done
    MEMGC_TRACE=own.ctf assert_status 0 record embedder
    assert_one_warning 'MEMGC_TRACE is ignored'
    [[ ! -e own.ctf ]]
}

test_a_program_that_records_itself_can_have_its_mallocs_too() {
    LD_PRELOAD=$PRELOAD MEMGC_TRACE=t.ctf embedder
    assert_whole t.ctf
    assert_equal "$(sources t.ctf)" '1000 10 100'
}

test_labels_reach_the_trace_of_memgc_record() {
    record embedder
    assert_equal "$(kept --label tenant=small t.ctf) $(kept --label tenant=large t.ctf)" '30 70'
}

test_a_failure_leaves_the_result_and_costs_one_warning() {
    MEMGC_TRACE=no/such.ctf assert_status 0 embedder
    assert_one_warning 'cannot write MEMGC_TRACE=no/such.ctf: No such file'

    MEMGC_TRACE=t.ctf assert_status 0 limited 100 embedder flood
    assert_equal "$(<out)" finished
    assert_one_warning 'cut short: File too large'
    assert_equal "$(total objects keep_cells t.ctf)" 1000
}

test_a_setuid_program_ignores_the_environment() {
    copy_as_setuid embedder
    chmod 777 .
    MEMGC_TRACE=t.ctf assert_status 0 ./embedder
    [[ ! -e t.ctf && ! -s err ]]
}

test_a_snapshot_on_a_call_survives_a_kill() {
    assert_status 137 record embedder snapshot-and-die
    memgc why t.ctf >out
    assert_match 'root "cells"' out
}

# ask_while_serving COMMAND...
ask_while_serving() {
    "$@" embedder serve >/dev/null &
    wait_until test -e ready
    memgc why --refresh t.ctf >out
    touch go
    wait $!
    assert_match 'root "cells"' out
}

test_why_gets_a_fresh_snapshot_from_memgc_record() {
    ask_while_serving record
}

test_why_gets_a_fresh_snapshot_from_a_program_that_records_itself() {
    ask_while_serving env MEMGC_TRACE=t.ctf
}

# ask_while_dawdling STEP BURST [ASKER...]: at a rate too low for samples to bring a slow path.
ask_while_dawdling() {
    rm -f ready go t.ctf
    MEMGC_RATE=1e-8 MEMGC_TRACE=t.ctf embedder dawdle "$1" "$2" >/dev/null &
    wait_until test -e ready
    "${@:3}" memgc why --refresh --json t.ctf >out
    touch go
    wait $!
    assert_equal "$(jq .heaps out)" 1
}

test_why_gets_a_snapshot_from_a_program_that_has_slowed_down() {
    local step
    for step in allocate poll block; do
        ask_while_dawdling "$step" 100000
    done
}

test_a_slow_program_answers_one_who_may_not_write_to_it() {
    ((UID == 0)) || skip 'needs root, to ask with fewer rights than the program has'
    need setpriv
    ask_while_dawdling allocate 0 setpriv --bounding-set '-sys_ptrace,-chown'
}

test_a_trace_from_the_environment_is_private_even_over_an_older_file() {
    umask 0
    touch old.ctf
    MEMGC_TRACE=old.ctf embedder
    MEMGC_TRACE=new.ctf embedder
    assert_equal "$(stat -c %a old.ctf new.ctf | xargs)" '600 600'
}

run_tests
