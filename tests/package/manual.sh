#!/bin/bash
# The manual names everything that a user can call, type or set.
# shellcheck source=tests/support/tap.sh
source "$(dirname "$0")/../support/tap.sh"

# assert_documented PAGE...: each word on standard input, of which there are some, is in a page.
assert_documented() {
    local name count=0
    while read -r name; do
        grep -qwF -- "$name" "$@" || fail "$name is not in $*"
        count=$((count + 1))
    done
    ((count > 0)) || fail "nothing was found to look for in $*"
}

test_each_public_function_and_macro_has_a_manual_entry() {
    grep -rhoE '\b(memgc|MEMGC)_\w*[[:alnum:]]\(' "$SRCDIR"/{runtime,trace}/include | tr -d '(' |
        sort -u | assert_documented "$SRCDIR"/man/*.3
}

test_each_subcommand_has_a_page_with_all_its_flags() {
    need memgc
    local command commands
    commands=$(sed -n 's/^COMMAND(\(.*\))$/\1/p' "$SRCDIR/tools/commands.def")
    for command in $commands; do
        assert_documented "$SRCDIR/man/memgc.1" <<<"memgc-$command"
        # Filters are shared, and are described once, with the report.
        memgc "$command" --help | sed -nE 's/^ +(-., )?--([a-z-]+).*/-\2/p' |
            assert_documented "$SRCDIR/man/memgc"{,"-$command",-report}.1
    done
}

test_each_probe_has_a_manual_entry() {
    sed -n 's/^PROBE(\(\w*\),.*/\1/p' "$SRCDIR/sdt/probes.def" |
        assert_documented "$SRCDIR/man/memgc-probes.7"
}

test_each_environment_variable_has_a_manual_entry() {
    grep -rhoE --include='*.[ch]' '"MEMGC_[A-Z_]+"' "$SRCDIR"/{runtime,tools,trace} | tr -d '"' |
        sort -u | assert_documented "$SRCDIR"/man/*.[1-8]
}

test_each_page_that_is_referred_to_exists() {
    local page
    while read -r page; do
        [[ -e $SRCDIR/man/$page ]] || fail "there is no man/$page"
    done < <(sed -nE 's/^\.Xr (memgc\S*) ([1-8]).*/\1.\2/p' "$SRCDIR"/man/*.[1-8] | sort -u)
    [[ -n ${page+set} ]]
}

run_tests
