#!/bin/bash
# What holders retain, what types take and what is lost, in whole heaps of real programs.
# shellcheck source=tests/support/tap.sh
source "$(dirname "$0")/../support/tap.sh"

unset DEBUGINFOD_URLS MEMGC_DEBUGINFOD MEMGC_DEBUG_PATH
here=$SRCDIR/tests/names

# snapshot COMMAND...: leaves why.json, and a line `BYTES PATH` for each holder in ./holders.
snapshot() {
    need memgc jq
    rm -f ready
    "$@" >out &
    local pid=$!
    # shellcheck disable=SC2064 # the id is wanted as it is now
    trap "kill $pid 2>/dev/null || true" EXIT
    wait_until test -e ready
    memgc why --pid "$pid" --json >why.json
    kill "$pid"
    jq -r '.holders[] | "\(.bytes) \(.path)"' why.json >holders
}

held() {
    jq --arg path "$1" '[.holders[] | select(.path == $path) | .bytes] | add // 0' why.json
}

# assert_held LEAST MOST: of each path in the input.
assert_held() {
    local path
    while IFS= read -r path; do
        echo "# $path"
        assert_between "$(held "$path")" "$1" "$2"
    done
}

blocks_of() {
    jq --arg type "$1" '[.types[] | select(.type == $type) | .blocks] | add // 0' why.json
}

test_retained_bytes_equal_a_brute_force_oracle() {
    $CC -g -O1 -pthread -o graph "$here/graph.c"
    local seed bytes path
    for seed in {1..12}; do
        echo "# seed $seed"
        snapshot ./graph "$seed"
        assert_equal "$(wc -l <out)" 8
        while read -r bytes path; do
            if [[ $path == lost ]]; then
                assert_equal "$(jq .lost_bytes why.json)" "$bytes"
            else
                assert_equal "$path: $(held "$path")" "$path: $bytes"
            fi
        done <out
    done
}

test_pools_sharing_and_packed_structs_get_their_due() {
    $CC -g -O0 -w -pthread -o kinds "$here/kinds.c"
    snapshot ./kinds
    assert_held 1000000 1000000 <<'END'
global server → server.pooled → session.body
global server → server.records
global server → shared by server.first and server.second
END
    assert_held 2000000 2000000 <<<'global server → server.also_pooled → session.body'
    assert_held 1 2000 <<<'global server → server.pool'
    assert_equal "$(blocks_of session)" 3000
    assert_equal "$(jq .lost_bytes why.json)" 1112000
    assert_equal "$(jq -c '.losses[0] | [.head, .structures, .blocks]' why.json)" '["[56 B]",1000,3000]'
    assert_between "$(jq .unreached_bytes why.json)" 199000 205000
}

test_without_types_a_packed_list_is_in_doubt_and_not_lost() {
    $CC -s -O0 -w -pthread -o kinds "$here/kinds.c"
    snapshot ./kinds
    assert_equal "$(jq .lost_bytes why.json)" 1112000
    assert_between "$(jq .unreached_bytes why.json)" 1198000 1205000
    assert_match 'kinds' <(jq -r '.without_debug_information[]' why.json)
}

assert_cxx_holders() {
    assert_held 200800 200800 <<'END'
global accounts → std::map → Account.statement
global by_id → std::unordered_map → Account.statement
global queue → std::list → Account.statement
global chain → std::forward_list → Account.statement
global backlog → std::deque → Account.statement
global shelves → std::map → std::vector → shop::Shelf.accounts → std::vector → Account.statement
global cache → shared by Cache.index and Cache.order → Account.statement
END
    assert_held 2008 2008 <<'END'
global shared → Account.statement
global maybe → Account.statement
global top → Folder.folders → std::map → Folder.file
END
    assert_equal "$(blocks_of Link) $(blocks_of Upload)" '500 5'
    assert_equal "$(blocks_of 'node of std::map<std::string, Account>')" 100
}

test_libstdcxx_containers_are_known() {
    need g++
    g++ -g -O1 -std=c++17 -pthread -o program "$here/holders.cc"
    snapshot ./program
    assert_cxx_holders
}

test_libcxx_containers_are_known() {
    need clang++
    CC=clang++ need_flags -stdlib=libc++ -lc++
    clang++ -stdlib=libc++ -g -O1 -std=c++17 -pthread -o program "$here/holders.cc"
    snapshot ./program
    assert_cxx_holders
}

test_rust_containers_are_known() {
    need rustc
    rustc -g -o owners "$here/owners.rs"
    snapshot ./owners
    assert_held 1000000 1000000 <<'END'
global owners::SERVER → owners::Server.by_hash → HashMap → owners::Session.body
global owners::SERVER → owners::Server.by_order → BTreeMap → owners::Session.body
global owners::SERVER → owners::Server.row → Vec → owners::Session.body
global owners::SERVER → owners::Server.queue → VecDeque → owners::Session.body
global owners::SERVER → owners::Server.counted → Vec → owners::Session.body
global owners::SERVER → owners::Server.links → owners::Link.load
END
}

test_glib_containers_are_known_and_its_slices_join_nothing() {
    pkg-config --exists glib-2.0 || skip "needs GLib"
    # shellcheck disable=SC2046 # the flags are several words
    $CC -g -O1 -o tables "$here/tables.c" $(pkg-config --cflags --libs glib-2.0)
    snapshot ./tables
    assert_held 1000000 1080000 <<'END'
global server → Server.sessions → GHashTable
global server → Server.cache → GHashTable
global server → Server.list → GList
global server → Server.queue → GList
global server → Server.tree → GTree
global server → Server.array → GPtrArray
global server → Server.sequence → GSequence
END
}

test_lost_slices_of_glib_are_in_doubt_and_burden_no_holder() {
    pkg-config --exists glib-2.0 || skip "needs GLib"
    # shellcheck disable=SC2046 # the flags are several words
    $CC -g -O1 -o slices "$here/slices.c" $(pkg-config --cflags --libs glib-2.0)
    snapshot ./slices
    assert_equal "$(jq '.lost_bytes + .unreached_bytes' why.json)" 0
    snapshot ./slices lose
    assert_held 3000000 3300000 <<<'global kept'
    assert_between "$(jq '.lost_bytes + .unreached_bytes' why.json)" 2900000 3300000
    pkg-config --atleast-version 2.76 glib-2.0 || assert_match 'G_SLICE=always-malloc' why.json
}

test_a_vector_holds_nothing_past_its_size() {
    need g++
    g++ -g -O1 -pthread -o stale "$here/stale.cc"
    snapshot ./stale
    assert_held 10000 20000 <<<'global large'
    assert_held 1000 1100 <<<'global small'
    assert_between "$(jq '.lost_bytes + .unreached_bytes' why.json)" 980000 993000
    assert_match 'spare room' why.json
    assert_match 'shared by global a_long_name_of_the_first_of_three_that_share_one_block and others' holders
}

run_tests
