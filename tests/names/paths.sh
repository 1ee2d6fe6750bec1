#!/bin/bash
# The words of root paths in malloc heaps, from real programs that are built in the usual ways.
# shellcheck source=tests/support/tap.sh
source "$(dirname "$0")/../support/tap.sh"

unset DEBUGINFOD_URLS MEMGC_DEBUGINFOD MEMGC_DEBUG_PATH

# Leaves a line `SITE: PATH` for each path in ./paths.
list_paths() {
    memgc why --json "$@" t.ctf | jq -r '.sites[] | "\(.function): \(.paths[].path)"' >paths
}

# Each line of the input must be the heaviest for its site. A stray word may add a light one.
assert_paths() {
    local line
    while IFS= read -r line; do
        assert_equal "$(grep -m 1 "^${line%%:*}: " paths)" "$line"
    done
}

# plain FLAG...
plain() {
    need memgc jq
    $CC -O2 -pthread "$@" -o plain "$SRCDIR/tests/names/plain.c" -ldl
    $CC -O2 -shared -fPIC -DLIBRARY "$@" -o libplain.so "$SRCDIR/tests/names/plain.c"
    memgc record --paths --rate 1 -o t.ctf -- ./plain
    list_paths
}

# holders COMPILER FLAG...
holders() {
    need memgc jq "$1"
    "$@" -std=c++17 -pthread -o holders "$SRCDIR/tests/names/holders.cc"
    memgc record --rate 1 -o t.ctf -- ./holders &
    # shellcheck disable=SC2064 # the id is wanted as it is now
    trap "kill $! 2>/dev/null || true" EXIT
    wait_until test -e ready
    list_paths --refresh
}

assert_plain_types() {
    assert_paths <<'END'
log_in: global sessions → session.next ×19
in_session: global sessions → session.next ×19 → session.buffer
in_flexible: global table → table_t.slots → slot.value
in_array: global slots → slot.value
in_extension: global object → [40 B from fill]+24
in_union: global tagged → tagged.text
in_integer: global disguised?
in_library: global pool in libplain.so
END
}

test_c_paths_have_variables_types_and_fields() {
    plain -g
    assert_plain_types
    assert_paths <<<'in_late_tls: thread-local scratch in libplain.so of "plain" → scratch.bytes'
}

test_older_and_split_dwarf_say_the_same() {
    plain -gdwarf-4 -fdebug-types-section
    assert_plain_types
    plain -g -gsplit-dwarf
    assert_plain_types
}

test_without_dwarf_hops_have_sizes_offsets_and_sites() {
    plain
    assert_paths <<'END'
in_session: global sessions+0..504 → [56 B from log_in]+0 ×19 → [56 B from log_in]+8
in_array: global slots → [168 B from fill]+120
END
}

test_without_symbols_a_root_is_a_place_in_its_module() {
    plain -s
    assert_match ': data of plain\+0x[0-9a-f]+\.\.0x[0-9a-f]+ → \[56 B from plain.*\]\+0 ×19 → \[56 B.*\]\+8$' paths
}

assert_holders_types() {
    assert_paths <<'END'
in_map: global accounts → std::map → Account.statement
in_set: global texts → std::multiset
in_hash: global by_id → std::unordered_map → Account.statement
in_wide: global wides → std::unordered_map → shop::Wide.second
in_list: global queue → std::list → Account.statement
in_forward: global chain → std::forward_list → Account.statement
in_deque: global backlog → std::deque → Account.statement
in_nested: global shelves → std::map → std::vector → shop::Shelf.accounts → std::vector → Account.statement
in_unnamed: global shelves → std::map → std::vector → shop::Shelf.extra.note
in_shared: global shared → Account.statement
in_optional: global maybe → Account.statement
in_new_array: global row → Account.statement
in_derived: global handlers → std::vector → Upload.body
in_base: global handlers → std::vector → Upload.common
behind_void: global opaque → Upload.body
in_links: global links → Link.next ×499 → Link.load
in_tree: global tree → Fork.left|right ×5 → Fork.load
in_folders: global top → (Folder.folders → std::map) ×40 → Folder.file
in_static: global fill()::kept → Account.statement
in_tls: thread-local mine of "worker" → Account.statement
in_local: stack of "holders" → shelf in main → shop::Shelf.accounts → std::vector → Account.statement
in_owned: stack of "holders" → owned in main → Upload.body
END
    assert_match '^in_second_base: global listener → Typed<.*>\.own$' paths
    assert_match '^in_lru: global cache → Cache.index → std::unordered_map → std::list → Account.statement$' paths
    assert_match '^in_lambda: global callback → std::function → \[[0-9]+ B.*\]\+0$' paths
}

test_cxx_paths_leave_out_the_insides_of_containers() {
    holders g++ -g -O1
    assert_holders_types
}

test_clangs_dwarf_says_the_same() {
    holders clang++ -g -O0
    assert_holders_types
}

test_without_dwarf_classes_are_known_by_rtti() {
    holders g++ -O0
    assert_match '^in_derived: global handlers\+0 → \[[0-9]+ B.*\]\+0\|8\|16 → Upload\+16$' paths
    assert_match '^behind_void: global opaque → Upload\+16$' paths
    assert_match '^in_owned: stack of "holders" → frame of main\? → Upload\+16$' paths
}

run_tests
