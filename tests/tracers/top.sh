#!/bin/bash
# memgc top, as plain text and on the screen of a terminal that tmux provides.
# shellcheck source=tests/support/tap.sh
. "$(dirname "$0")/../support/tap.sh"

export MEMGC_SEED=1
workload=$BUILDDIR/tests/tracers/workload

terminal() {
    tmux -u -f /dev/null -S "$socket" "$@"
}

# open_terminal COLUMNS ROWS COMMAND: runs the command, then shows its status. The terminal's modes
# before and after it are left in files.
open_terminal() {
    need tmux
    built_with HAVE_NCURSES || skip "built without ncurses"
    socket=$(mktemp -u)
    trap 'terminal kill-server; rm -f "$socket"' EXIT
    mkdir tmp
    printf '%s\n' 'trap : INT' 'stty -g >before' "TMPDIR=$PWD/tmp $3" 'status=$?' 'stty -g >after' \
        "echo \"status \$status\"" 'exec sleep 600' >session
    terminal new-session -d -x "$1" -y "$2" bash session
}

shows() {
    terminal capture-pane -p >screen
    grep -Eq -- "$1" screen
}

see() {
    (wait_until shows "$1") || fail "the screen is: $(<screen)"
}

press() {
    terminal send-keys "$@"
}

# Lets `workload --wait` go on to its next stop.
nudge() {
    kill -USR1 "$(<pid)"
}

# A command that leaves its id in the file `pid`, and has 500 rounds ahead of it.
waiting_workload() {
    echo "sh -c 'echo \$\$ >pid; exec $workload 1 500 --wait'"
}

start_workload() {
    see '^workload  pid [0-9]+ .* running'
    press o
    see '^waiting$'
    press o
}

first_site() {
    grep -A 1 -E ' (SITE|CALLER)$' screen | tail -n 1
}

first_site_is() {
    shows . && first_site | grep -q " $1 "
}

assert_restored() {
    see "^status $1$"
    cmp before after
    assert_equal "$(terminal display -p '#{alternate_on} #{cursor_flag}')" "0 1"
    assert_equal "$(ls tmp)" ""
}

has_ended() {
    ! grep -qs 'State:.[^Z]' "/proc/$1/status"
}

test_the_screen_follows_a_command_and_keys_sort_and_open_callers() {
    open_terminal 100 30 "memgc top --interval 100ms --rate 1e-3 -- $(waiting_workload)"
    start_workload
    nudge
    see '^live +1\.[0-3][0-9] MiB \+- .*, peak '
    see '^allocated .* 1[12]\.[0-9] MiB in all; promoted'
    see '^pauses .* of the time, longest'
    see '^live +[^0-9]*█'
    wait_until first_site_is keep_cells

    press s s s
    see '\*ALLOCATED'
    wait_until first_site_is make_scrap
    press Down Enter
    see '^callers of keep_cells$'
    first_site_is work
    press Left
    see ' SITE$'
    press Enter
    see '^callers of keep_cells$'

    nudge
    see 'exited with status 0'
    press q
    assert_restored 0
    assert_equal "$(grep . screen | xargs)" "waiting done status 0"
}

test_pausing_holds_the_view_and_not_the_program() {
    open_terminal 80 24 "memgc top --interval 100ms -- $(waiting_workload)"
    start_workload
    press p
    see '^PAUSED'
    nudge
    press o
    wait_until eval 'press C-l; shows ^done$'
    press o
    see '^PAUSED.* sort'
    assert_no_match make_scrap screen
    press p
    see make_scrap
}

test_every_size_of_terminal_is_filled_sensibly() {
    memgc record -o trace -- "$workload" 1 500
    open_terminal 80 24 "memgc top --by allocated trace"
    see '^workload .* ended'
    see 'LIVE .* GROWTH/s +ALLOC/s \*ALLOCATED +SITE'
    see '^pause '

    terminal resize-window -x 40 -y 8
    see '^\*ALLOCATED +SITE$'
    see '^q quit'
    assert_match 'MiB +make_scrap' screen
    assert_no_match '█' screen

    terminal resize-window -x 2 -y 2
    see '^w…$'
    press End Enter Left PageUp
    terminal resize-window -x 200 -y 60
    see 'PROMOTED +SITE'
    wait_until eval 'shows . && sed -n 60p screen | grep -q "^q quit"'
    assert_match '^live .*█' screen
    press q
    assert_restored 0
}

test_output_cannot_wreck_the_screen_and_is_not_lost() {
    printf '%s\n' "printf 'out \\033[2J\\033[?1049l\\n'" 'echo err >&2' \
        'read -r line || exit 3' >noisy
    open_terminal 80 24 "memgc top --interval 100ms -- sh noisy"
    see 'exited with status 3'
    press o
    see '^out \\x1[bB]\[2J'
    see '^err$'
    press q
    assert_restored 3
    assert_match '^err$' screen
}

test_quitting_ends_the_command() {
    open_terminal 80 24 "memgc top --interval 100ms -- $(waiting_workload)"
    start_workload
    press q
    assert_restored 0
    wait_until has_ended "$(<pid)"
}

test_ctrl_c_restores_the_terminal() {
    open_terminal 80 24 "memgc top --interval 100ms -- $(waiting_workload)"
    start_workload
    press C-c
    assert_restored 130
    wait_until has_ended "$(<pid)"
}

test_a_crash_restores_the_terminal() {
    memgc record -o trace -- "$workload" 1 10
    open_terminal 80 24 "sh -c 'ulimit -c 0; echo \$\$ >pid; exec memgc top trace'"
    see '^workload'
    kill -ABRT "$(<pid)"
    assert_restored 134
}

test_a_command_that_cannot_run_is_named_at_once() {
    open_terminal 80 24 "memgc top -- ./absent"
    assert_restored 127
    assert_match 'absent' screen
}

test_a_key_shows_the_next_process() {
    echo "$workload 1 2000 --wait & echo \$! >pid; wait" >parent
    open_terminal 80 24 "memgc top --interval 100ms -- sh parent"
    wait_until test -s pid
    see ' running'
    press o
    see '^waiting$'
    press o
    nudge
    see '^workload '
    press n
    see '^(da|ba)?sh '
    press q
    assert_restored 0
    wait_until has_ended "$(<pid)"
}

test_without_a_terminal_it_prints_text_and_exits_as_the_command_did() {
    assert_status 7 memgc top --by allocated -- sh -c "$workload 1 500; exit 7"
    assert_no_match $'\e' out
    assert_match '^workload .* exited with status 7$' out
    assert_match 'make_scrap +workload.c:[0-9]+$' out
}

test_it_adds_up_a_tree_from_its_first_trace_or_its_folder() {
    need jq
    mkdir run
    memgc record -o run/trace -- sh -c "$workload 1 500 & $workload 1 500; wait"
    local mebibytes operand
    mebibytes=$(memgc report --json run | jq '.total_bytes / 1048576')
    for operand in run run/trace; do
        assert_status 0 memgc top "$operand"
        assert_match '^workload  pid [0-9]+ and [0-9]+ more .* ended$' out
        assert_match "^allocated .* $(printf %.1f "$mebibytes") MiB in all" out
    done
}

test_its_figures_are_those_of_the_report() {
    need jq
    memgc record -o trace -- "$workload" 2 500
    assert_status 0 memgc top --by allocated trace
    local mebibytes
    mebibytes=$(memgc report --json trace | jq '.total_bytes / 1048576')
    assert_match "^allocated .* $(printf %.1f "$mebibytes") MiB in all" out
    assert_equal "$(grep -c '^workload .* ended$' out)" 1
}

test_its_growth_is_that_of_the_report() {
    need jq
    memgc record -o trace -- "$BUILDDIR/tests/tracers/leaky" 20000
    assert_status 0 memgc top --by growth trace
    local bytes
    bytes=$(grep -A 1 'GROWTH/s' out | sed -En 's/.* \+([0-9.]+) (.)iB .* lose .*/\1\2/p' |
        numfmt --from=iec)
    memgc report --json trace >findings
    assert_between "$(jq ".leak_suspects[0].growth_bytes_per_second / $bytes" findings)" 0.99 1.01
    assert_match '% +- .* borrow | 0 B +- .* borrow ' out
}

test_it_follows_a_trace_that_is_replaced_as_it_grows() {
    memgc record -o trace --rate 0.02 --max-size 1M -- \
        sh -c "echo \$\$ >pid; exec $workload 1 2000 --wait" >program &
    trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
    wait_until grep -q waiting program
    wait_until compgen -G 'trace.*'
    local traces=(trace.*) inode
    inode=$(stat -c %i "${traces[0]}")
    exec 3<"${traces[0]}"
    memgc top --interval 100ms "${traces[0]}" >out &
    wait_until grep -q running out
    nudge
    wait_until grep -Eq '^ +4\.[3-8][0-9] MiB .* keep_cells' out
    [[ $(stat -c %i "${traces[0]}") != "$inode" ]] || fail "the trace was never replaced"
    nudge
    wait
    assert_match '^workload .* ended$' out
}

test_a_signal_is_passed_to_the_command() {
    memgc top -- sh -c 'trap "exit 9" TERM; echo ready; while :; do sleep 0.1; done' >out &
    wait_until grep -q ready out
    kill -TERM $!
    local status=0
    wait $! || status=$?
    assert_equal "$status" 9
}

test_a_closed_pipe_ends_it_quietly_and_tidily() {
    mkdir tmp
    TMPDIR=$PWD/tmp memgc top --interval 100ms -- "$workload" 1 1 --wait 2>err | head -n 2 >out
    assert_match '^workload .* running' out
    assert_no_match 'error' err
    assert_equal "$(ls tmp)" ""
}

test_a_cut_or_empty_file_is_read_as_the_report_reads_it() {
    head -c -20 "$SRCDIR/tests/trace/data/every-record.ctf" >./cut
    : >empty
    touch -d '1 minute ago' empty
    assert_status 0 memgc top cut
    assert_match 'cut short' err
    assert_status 1 memgc top empty
    assert_match 'it is empty' err
}

test_bad_input_is_explained() {
    echo 'This is not a trace, though it is long enough to be taken for the start of one.' >text
    assert_status 1 memgc top text
    assert_match 'text: .*not' err
    assert_status 1 memgc top absent
    assert_match 'absent: No such file' err
    assert_status 1 memgc top .
    assert_status 2 memgc top ./app --flag
    assert_status 2 memgc top ./app argument
    assert_match "put '--' before a command" err
    assert_status 2 memgc top --interval 1ms -- true
    assert_status 2 memgc top --rate 7 -- true
}

run_tests
