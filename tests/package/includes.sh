#!/bin/bash
# The check of includes refuses what the table of folders does not allow.
# shellcheck source=tests/support/tap.sh
source "$(dirname "$0")/../support/tap.sh"

# check STATUS FILE INCLUDED [TABLE]
check() {
    mkdir -p "$(dirname "$2")"
    echo "#include $3" >"$2"
    assert_status "$1" awk -f "$SRCDIR/build-aux/includes.awk" \
        "${4:-$SRCDIR/docs/architecture.md}" "$2"
}

test_a_folder_may_use_itself_the_base_and_what_its_row_names() {
    check 0 encoder/new.c '"encoder/encoder.h"'
    check 0 encoder/new.c '"base/hash.h"'
    check 0 encoder/new.c '<memgc/trace.h>'
}

test_other_includes_are_refused() {
    check 1 tools/recorder/new.c '"runtime/sink.h"'
    assert_match '^tools/recorder/new.c:1: tools/recorder/ may not include runtime/sink.h' out
    check 1 runtime/adapters/malloc/new.c '"runtime/adapters/ocaml/ocaml.h"'
    check 1 channel/new.c '<memgc/trace.h>'
    check 1 runtime/unlisted/new.c '"base/hash.h"'
}

test_ptrace_and_the_procfs_of_others_stay_in_one_folder() {
    local code
    for code in 'ptrace(PTRACE_CONT, pid)' 'open("/proc/%d/maps")' 'puts("a:/proc/%s/root")'; do
        check 0 tools/target/new.c "<stdio.h> $code"
        check 1 tools/recorder/new.c "<stdio.h> $code"
        assert_match 'only tools/target/ may' out
    done
    check 0 tools/recorder/new.c '<stdio.h> open("/proc/self/exe") /* see ptrace(2) */'
}

test_a_table_with_a_cycle_is_refused() {
    tr "'" '`' >table.md <<'TABLE'
| Folder | Job | May use |
| 'a/' | one | 'b/' |
| 'b/' | two | 'a/' |
TABLE
    check 1 a/new.c '"b/old.h"' table.md
    assert_match 'no row above' out
}

run_tests
