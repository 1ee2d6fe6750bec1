#!/bin/bash
# Root paths say what is true, and taking them at exit does the program no harm.
# shellcheck source=tests/support/tap.sh
source "$(dirname "$0")/../support/tap.sh"

record_scene() {
    need memgc jq
    assert_status 0 memgc record --rate 1 -o scene.ctf -- "$BUILDDIR/tests/profile/rooted" "$1"
    assert_equal "$(<out)$(<err)" "done"
}

list_paths() {
    memgc why --json scene.ctf >why.json
    jq -r '.sites[].paths[] | "\(.bytes) \(.path)"' why.json >paths
}

test_paths_fold_repeats_name_each_kind_of_root_and_leave_garbage_out() {
    record_scene shapes
    list_paths
    assert_match '^1512 root "forest" → tree.left\|right ×5$' paths
    assert_match '^1008 root "registers" → even.left$' paths
    assert_match '^1008 local variable → odd.right$' paths
    assert_match '^672 root "chain"( → even.right → odd.right){6} → …$' paths
    assert_no_match 'local variable → even' paths
    assert_equal "$(jq .unreachable_bytes why.json)" 1008
}

test_paths_have_the_names_that_trace_functions_give() {
    record_scene traced
    list_paths
    assert_match '^1008 root "table" → cell.contents → ephemeron.value$' paths
}

test_roots_that_dangle_at_exit_cost_their_paths_and_nothing_else() {
    record_scene dangling
    list_paths
    assert_match '^1008 root "sound"$' paths
    assert_match '^1008 .*cut short' paths
    assert_equal "$(jq .unreachable_bytes why.json)" 0
}

test_a_thread_that_never_polls_does_not_hold_up_the_exit() {
    record_scene stubborn
    assert_equal "$(memgc report --json --by live --type blob scene.ctf | jq .total_bytes)" 1008
}

run_tests
