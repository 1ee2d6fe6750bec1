#!/bin/bash
# memgc record as a stand-in for its command, and the trace that it leaves.
# shellcheck source=tests/record/support.sh
source "$(dirname "$0")/support.sh"

test_a_trace_names_function_file_and_line_with_the_program_gone() {
    cp "$(command -v subject)" program
    assert_status 0 record ./program keep 500
    assert_equal "$(<err)" ''
    rm program
    assert_whole t.ctf
    local line
    line=$(grep -n 'malloc(104)' "$SRCDIR/tests/record/subject.c" | cut -d: -f1)
    memgc report --json t.ctf | jq -r '.sites[0] | "\(.function) \(.file):\(.line) \(.bytes)"' >out
    assert_match "^keep_blocks .*subject.c:$line 52000$" out
}

test_streams_arguments_and_the_exit_status_pass_through() {
    # shellcheck disable=SC2016 # the inner shell expands it
    assert_status 42 record sh -c 'read -r line; echo "$line|$1"; echo oops >&2; exit 42' sh --rate \
        <<<input
    assert_equal "$(<out) $(<err)" 'input|--rate oops'
}

test_the_program_inherits_what_it_would_have_and_nothing_of_ours() {
    inherited() (
        trap '' HUP CHLD
        "$@" grep -E '^Sig(Blk|Ign|Cgt)' /proc/self/status
        "$@" ls /proc/self/fd 7</dev/null <&-
    )
    assert_equal "$(inherited record)" "$(inherited env)"
}

test_a_pipe_ends_when_the_program_closes_it() {
    mkfifo pipe
    memgc record -o t.ctf sh -c 'exec subject wait-then-flood >/dev/null' >pipe &
    cat pipe
    touch go
    wait $!
}

test_a_signal_sent_to_the_command_reaches_the_program() {
    memgc record -o t.ctf bash -c \
        'trap "echo usr1" USR1; trap "exit 9" TERM; : >ready; while :; do sleep 0.05; done' >out &
    wait_until test -e ready
    kill -USR1 $!
    wait_until grep -q usr1 out
    kill -TERM $!
    assert_exits $! 9
    assert_equal "$(<out)" usr1
}

test_the_command_stops_and_goes_on_with_the_program() {
    set -m
    memgc record -o t.ctf subject wait-then-flood >out &
    wait_until test -e ready
    kill -TSTP $!
    wait_until grep -q '^State:.T' "/proc/$!/status"
    assert_match '^State:.T' "/proc/$(<ready)/status"
    kill -CONT $!
    touch go
    wait_until has_ended $!
    assert_equal "$(<out)" finished
}

test_the_command_dies_of_the_signal_that_killed_the_program() {
    # xargs tells a death by a signal (125) from any exit status.
    assert_status 125 xargs memgc record -o t.ctf subject die <<<15
    assert_match 'signal 15' err
}

test_the_trace_can_be_read_while_it_grows() {
    record subject wait-then-flood >out &
    wait_until holds 100 t.ctf
    touch go
    wait $!
}

has_resident_set() {
    memgc dump --extra t.ctf >records 2>/dev/null
    grep -Eq 'usage anonymous=[1-9][0-9]* file=[1-9][0-9]* shared=[1-9][0-9]* own=[1-9]' records
}

test_the_trace_has_the_resident_set_the_thread_and_the_build_id() {
    need readelf
    start_waiting
    wait_until has_resident_set
    touch go
    wait "$supervisor"
    assert_match " thread $(<ready) subject$" records
    local build_id
    build_id=$(readelf -n "$(command -v subject)" | awk '/Build ID/ { print $3 }')
    assert_match " module build_id=$build_id /.*/subject$" records
}

test_a_command_that_cannot_run_leaves_the_files_as_they_were() {
    assert_status 127 record ./absent
    assert_match 'cannot run ./absent: No such file' err
    [[ ! -e t.ctf ]]
    echo precious >t.ctf
    assert_status 126 record ./t.ctf
    assert_equal "$(<t.ctf)" precious
}

test_a_path_that_cannot_be_written_is_refused_before_the_program_starts() {
    assert_status 1 memgc record -o no/such.ctf touch ran
    assert_match 'cannot write no/such.ctf: No such file' err
    assert_status 1 memgc record -o . touch ran
    assert_status 1 memgc record -o /dev/null --max-size 1M touch ran
    assert_match 'needs a regular file' err
    [[ ! -e ran ]]
}

test_two_recorders_never_write_one_file() {
    record subject wait-then-flood >first &
    wait_until test -e ready
    assert_status 1 record touch ran
    assert_match 'another recorder is writing it' err
    [[ ! -e ran ]]
    touch go
    wait $!
    assert_whole t.ctf
    assert_equal "$(kept t.ctf)" 100
}

test_bad_options_are_named() {
    local option
    for option in --rate=0 --rate=2 --rate=fast --cpu=0 --cpu=1e9 --max-size=1K --max-size=big; do
        assert_status 2 memgc record "$option" true
        assert_match "${option%=*}" err
    done
    assert_status 2 memgc record
    assert_status 2 memgc record -o - true
    [[ ! -e memgc.ctf ]]
}

test_the_default_file_is_announced_and_a_trace_with_no_sample_is_explained() {
    assert_status 0 memgc record --rate 1e-12 subject keep 1
    assert_match 'no allocation was sampled.*raise --rate' err
    assert_match 'memgc report memgc.ctf' err
    assert_whole memgc.ctf
}

test_the_library_is_found_under_a_prefix_that_has_been_moved() {
    local bindir pkglibdir
    read -r bindir pkglibdir < <(
        # shellcheck disable=SC2016 # make expands them
        MAKEFLAGS='' make -s -C "$BUILDDIR" --eval 'where: ; @echo $(bindir) $(pkglibdir)' where
    )
    install -D "$BUILDDIR/tools/memgc" "a place$bindir/memgc"
    install -D -t "a place$pkglibdir" "$PRELOAD"
    "a place$bindir/memgc" record -o t.ctf --rate 1 grep -m1 preload /proc/self/maps >out
    assert_match '/a place/' out
}

test_the_library_does_nothing_without_a_recorder() {
    LD_PRELOAD=$PRELOAD MEMGC_TRACE=t.ctf \
        MEMGC_RECORDER=$(printf '%048d' 0) assert_status 0 subject flood
    assert_equal "$(echo ./*) $(<out) $(<err)" './err ./out finished '
}

test_cpu_samples_find_each_thread_and_disturb_nothing() {
    assert_status 0 memgc record --cpu 1000 -o t.ctf spinner
    assert_whole t.ctf*
    assert_between "$(total ns spin_300_with_signals_blocked --by cpu t.ctf)" 200e6 400e6
    assert_between "$(total ns spin_100_between_blocking_calls --by cpu t.ctf)" 10e6 200e6
    assert_between "$(total ns spin_200_in_a_child --by cpu t.ctf.*)" 120e6 300e6
}

test_the_resident_set_is_read_at_exit_however_short_the_run() {
    memgc record -o t.ctf subject swell
    assert_between "$(memgc report --json t.ctf | jq .rss.end.rss_bytes)" 40e6 60e6
}

test_the_resident_set_is_read_after_the_main_thread_has_exited() {
    memgc record -o t.ctf subject swell-without-main
    assert_between "$(memgc report --json t.ctf | jq .rss.end.rss_bytes)" 40e6 60e6
}

test_the_resident_set_is_read_however_many_groups_the_user_has() {
    ((UID == 0)) || skip 'needs root'
    need setpriv
    setpriv --groups "$(seq -s , 1000000 1001000)" memgc record -o t.ctf subject swell
    assert_between "$(memgc report --json t.ctf | jq .rss.end.rss_bytes)" 40e6 60e6
}

has_lasted_two_seconds() {
    memgc report --json t.ctf 2>/dev/null | jq -e '.summary.duration_ns > 2e9' >/dev/null
}

test_time_goes_on_while_the_program_is_idle() {
    memgc record -o t.ctf subject wait-then-flood >/dev/null &
    wait_until has_lasted_two_seconds
    memgc report t.ctf >out 2>err
    touch go
    wait $!
    assert_match '^Duration .* so far' out
    assert_no_match 'cut short|damaged' out
}

test_cpu_samples_that_a_thread_of_glibc_costs_are_owned_up_to() {
    assert_status 0 memgc record --cpu 100 -o t.ctf subject use-a-timer-thread
    assert_match 'CPU samples are missing' err
}

test_cpu_time_in_the_collector_is_set_apart() {
    memgc record --cpu 1000 -o t.ctf "$BUILDDIR/bench/binary-trees" 16 >/dev/null
    memgc report --by cpu --json t.ctf >report.json
    assert_between "$(jq '([.sites[].collector_ns] | add) / .total_ns' report.json)" 0.01 0.99
}

test_traces_are_private_however_they_are_made() {
    umask 0
    echo old >t.ctf
    record sh -c 'subject keep 1; true'
    memgc record --rate 1 --max-size 64K --output-dir runs subject flood >out
    assert_equal "$(stat -c %a t.ctf t.ctf.* runs/latest/* | sort -u)" 600
    assert_equal "$(stat -c %a runs/run-*)" 700
}

run_tests
