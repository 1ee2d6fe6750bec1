#!/bin/bash
# The frame of the command: help, mistakes, terminals, pipes and completion.
# shellcheck source=tests/views/support.sh
source "$(dirname "$0")/support.sh"

readonly SAMPLE=$SRCDIR/tests/trace/data/all-sources-v2.ctf

test_every_command_has_help_with_examples() {
    local command
    assert_status 0 memgc --help
    mv out overview
    for command in $(memgc --complete); do
        assert_match "^  $command  +[a-z]" overview
        assert_status 0 memgc "$command" --help
        assert_match "memgc $command" <(sed '1,/^Examples:/d' out)
        memgc help "$command" | cmp - out
    done
    assert_match '^  report ' overview
}

test_every_option_and_json_key_of_the_views_is_in_the_manual() {
    need jq
    local command word every=$SRCDIR/tests/trace/data/every-record.ctf
    for command in report pauses why diff info dump; do
        cat "$SRCDIR/man/memgc-$command.1" "$SRCDIR/man/memgc.1" >page
        for word in $(memgc --complete "$command" '' | grep -e '^--'); do
            assert_match "Fl ${word#-}( |$)" page
        done
    done
    for command in report 'report --by '{live,cpu} 'report --tree callers --group thread' pauses why \
        "diff $SAMPLE" "diff --by cpu $SAMPLE" info; do
        cat "$SRCDIR/man/memgc-${command%% *}.1" "$SRCDIR/man/memgc.1" >page
        # shellcheck disable=SC2086 # a command is several words
        for word in $(memgc $command --json "$every" 2>err | jq -r '[.. | objects | keys[]] | unique[]'); do
            grep -qw "$word" page || fail "$command: $word is not in the manual"
        done
    done
}

test_the_version_is_the_packages() {
    assert_equal "#define PACKAGE_STRING \"$(memgc --version)\"" \
        "$(grep PACKAGE_STRING "$BUILDDIR/config.h")"
}

# refused PATTERN ARGUMENT...
refused() {
    assert_status 2 memgc "${@:2}"
    assert_match "$1" err
    assert_equal "$(<out)" ''
}

test_bad_usage_exits_with_2_and_names_the_mistake() {
    refused 'Usage:'
    refused "did you mean 'report'" reprot
    refused "did you mean 'pauses'" PAUSE
    refused "unknown command 'frobnicate'$" frobnicate
    refused "did you mean '--json'" report --jsno t
    refused "'--js'; did you mean '--json'" report --js t
    refused "'--lim'; did you mean '--limit'" report t --lim 3
    refused "'--lim'; did you mean '--limit'" report --lim=3 t
    refused '--limit does not apply to a tree' report --tree callers -n 3 t
    refused "unknown option '-x'" report -x t
    refused '--by needs a value' report t --by
    refused '--json takes no value' report --json=yes t
    refused "one of allocated.*not 'size'" report --by size t
    refused "--from takes a time .* not 'noon'" report --from noon t
    refused '--from and --to leave nothing' report --from 2s --to 1s t
    refused '--depth needs --tree' report --depth 3 t
    refused 'no trace file was given' report
    refused '2 trace files are needed' diff t
    refused "unexpected argument 'u'" info t u
    assert_match "Try 'memgc info --help'" err
}

test_colour_is_only_for_a_terminal_without_NO_COLOR() {
    unset NO_COLOR
    assert_no_match $'\e' <(memgc report "$SAMPLE")
    on_terminal 200 "memgc report '$SAMPLE'" >out
    assert_match $'\e\\[1mAllocated bytes' out
    on_terminal 200 "NO_COLOR=1 memgc report '$SAMPLE'" >out
    assert_match 'Allocated bytes' out
    assert_no_match $'\e\\[[0-9]*m' out
}

test_long_names_are_abridged_only_on_a_terminal() {
    local name
    name=begin$(printf 'é%.0s' {1..300})end
    compose t <<<"info 1"$'\n'"malloc 1 1 $name@file.c"
    assert_match "$name" <(memgc report t)
    on_terminal 120 'NO_COLOR=1 memgc report t' | tr -d '\r' >out
    assert_match ' beginé+…é+end  file.c:1$' out
    assert_between "$(wc -L <out)" 60 120
}

test_a_closed_pipe_is_no_error_but_a_full_disk_is() {
    memgc dump "$SAMPLE" 2>err | head -c 1 >out
    (trap '' PIPE && memgc dump "$SAMPLE" 2>>err | head -c 1 >out)
    assert_equal "$(<err)" ''
    assert_status 1 sh -c "memgc report '$SAMPLE' >/dev/full"
    assert_match 'cannot write to standard output: No space left' err
}

# completions WORD...: what bash would offer for the last word.
completions() {
    # shellcheck source=tools/completion/memgc
    source "$SRCDIR/tools/completion/memgc"
    COMP_WORDS=(memgc "$@") COMP_CWORD=$#
    _memgc memgc "${COMP_WORDS[$#]}" "${COMP_WORDS[$# - 1]}" || true
    echo "${COMPREPLY[*]}"
}

test_bash_completes_commands_options_and_choices() {
    assert_equal "$(completions rep)" report
    assert_equal "$(completions report --m)" '--min-share --min-lifetime --max-lifetime --min-block --max-block'
    assert_equal "$(completions report --by p)" 'peak promoted'
    assert_equal "$(completions report --by = p)" 'peak promoted'
    assert_equal "$(completions report --tree =)" 'callers callees'
    assert_equal "$(completions report --json '')" ''
    assert_match '\bbash\b' <(completions record -- bas)
}

run_tests
