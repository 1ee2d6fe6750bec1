#!/bin/bash
# What a snapshot at exit calls lost, beside what valgrind's memcheck does.
# shellcheck source=tests/snapshots/support.sh
. "$(dirname "$0")/support.sh"

# The two see different runs, so their totals are compared. Sites have the sizes that were asked for,
# rounded up to a word, and the snapshot's own total has the allocator's usable sizes.
# Each test also checks that nothing is called lost but what the program loses on purpose.
agrees() {
    need valgrind
    at_exit "$@"
    # At its usual low addresses, plain numbers point into its heap.
    valgrind -q --aspace-minaddr=0x1f0000000 \
        --run-libc-freeres=no --run-cxx-freeres=no --leak-check=full --leak-resolution=high \
        --show-leak-kinds=definite,indirect --log-file=memcheck "$@" >out
    tr -d , <memcheck | awk '/are (definitely|indirectly) lost/ {
        bytes = $3 ~ /^\(/ ? substr($3, 2) : $2
        for (i = 3; $i != "blocks"; i++) ;
        all += bytes; blocks += $(i - 1)
    } END { print all + 0, blocks + 0 }' >theirs
    local lost blocks ours
    read -r lost blocks <theirs
    ours=$(unreachable_in_sites why.json)
    echo "memcheck: $lost bytes in $blocks blocks; memgc: $ours bytes"
    assert_between "$lost" 1 1e12
    assert_between "$ours" $((lost * 95 / 100)) $((lost + 7 * blocks))
    assert_between "$(jq .unreachable_bytes why.json)" "$ours" $((ours * 102 / 100 + 16 * blocks))
}

unreachable_in_sites() {
    jq '[.sites[].unreachable_bytes] | add' "$1"
}

for name in lists trees cycles interior dangling mapped mappings threads ended_thread \
    exit_from_deep; do
    eval "test_memcheck_agrees_on_$name() {
        agrees \"\$programs/losing\" $name
        assert_told_apart
    }"
done

test_memcheck_agrees_on_sqlite() {
    need_flags -lsqlite3
    compile ../snapshots/sqlite.c sqlite -lsqlite3
    agrees ./sqlite
    memgc why --json --focus sqlite3_mprintf trace >planted
    assert_equal "$(unreachable_in_sites planted)" "$(unreachable_in_sites why.json)"
}

test_memcheck_agrees_on_python() {
    need /usr/bin/python3
    agrees /usr/bin/python3 -S -c 'import ctypes, json
malloc = ctypes.CDLL(None).malloc
for _ in range(500): malloc(4000)'
    assert_between "$(unreachable_in_sites why.json)" 1900000 2000000
}

run_tests
