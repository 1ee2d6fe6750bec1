#!/bin/bash
# What users see of a snapshot of every block: why, diff and export, with and without a recording.
# shellcheck source=tests/snapshots/support.sh
. "$(dirname "$0")/support.sh"

readonly SESSIONS=4008000 LOST=1004000

build() {
    need c++
    can_snapshot
    c++ -g -O1 -pthread -o growing "$SRCDIR/tests/snapshots/growing.cc"
}

# assert_held COUNT WHY_ARGUMENT...: so many thousand sessions are held by the map, with its nodes.
assert_held() {
    memgc why --json "${@:2}" >why.json
    assert_between "$(jq 'first(.holders[] | select(.path | test("^global sessions"))).bytes' why.json)" \
        $(($1 * SESSIONS)) $(($1 * (SESSIONS + 64000)))
}

grow() {
    touch more
    wait_until test ! -e more
}

grow_is_recorded() {
    grow
    growths=$((${growths:-0} + 1))
    memgc report --json trace 2>/dev/null | jq -e '.sites | length > 0' >/dev/null
}

test_a_process_that_is_not_recorded_gives_holders_types_and_losses() {
    build
    start ./growing
    umask 0
    assert_status 0 memgc why --pid "$pid" -o saved
    assert_match '^Coverage +searched [0-9.]+( .iB)? of [0-9.]+ MiB' out
    assert_match '^Free ' out
    assert_match '^Lost +9[78][0-9] KiB in (499|500) blocks' out
    assert_match 'MiB .*global sessions' out
    assert_match 'MiB .* Session$' out
    assert_no_match memgc "/proc/$pid/maps"
    assert_equal "$(stat -c %a saved)" 600
    memgc why saved | diff out -
    assert_held 1 saved
    assert_equal "$(jq '.exact and .heap_bytes == .total_bytes + .lost_bytes + .unreached_bytes' why.json)" true
    assert_equal "$(jq '[.holders[].bytes] | . == (sort | reverse)' why.json)" true
    assert_status 0 memgc why --max-lost $LOST saved
    assert_status 3 memgc why --max-lost $((LOST - 5000)) saved

    grow
    memgc why --pid "$pid" -o later >out
    finish
    assert_status 3 memgc diff --by held --threshold 1M --json saved later
    assert_match '^global sessions' <(jq -r '.holders[0].path' out)
    assert_between "$(jq .total.change_bytes out)" $SESSIONS $((SESSIONS + 64000))
    assert_status 0 memgc diff --by held --threshold 0 later saved
    assert_status 1 memgc diff --by held saved
    assert_match 'only one snapshot' err

    memgc export --format folded saved >stacks
    assert_match '^global sessions' stacks
    assert_match '^\(lost\);' stacks
    assert_equal "$(awk '{ sum += $NF } END { print sum }' stacks)" "$(jq .heap_bytes why.json)"
    assert_status 0 memgc export -o heap.pb.gz saved
    assert_status 0 memgc report saved
    assert_match "'memgc why' shows it" out
}

test_memory_that_was_not_searched_fails_the_gate_as_unknown() {
    build
    start ./growing unsearched
    assert_status 1 memgc why --pid "$pid" --max-lost 2M -o saved
    finish
    assert_match '^Not searched +8[.0-9]* MiB' out
    assert_match 'MiB was not searched' err
    assert_status 0 memgc why --max-lost 12M saved
}

test_what_gives_no_snapshot_is_named_and_leaves_the_old_file() {
    can_snapshot
    memgc record -o old -- "$programs/losing" lists >out 2>err
    cp old saved
    assert_status 1 memgc why --pid 2147483647 -o saved
    assert_match 'process 2147483647 gave no snapshot: .*no such process' err
    assert_status 1 memgc why -o saved "$programs/running"
    assert_match 'running gave no snapshot: .*core' err
    cmp old saved
    assert_equal "$(echo saved*)" saved
    assert_status 2 memgc why --pid 2147483647 saved
    assert_status 2 memgc why --pid 2147483647 --focus main
    assert_status 2 memgc why -o other saved
}

test_the_snapshot_at_exit_comes_before_the_destructors() {
    build
    touch stop
    for mode in main thread; do
        memgc record --paths --rate 1e-2 -o trace -- ./growing $mode >out
        assert_held 1 --group function trace
        assert_between "$(jq .lost_bytes why.json)" $((LOST - 5000)) $LOST
        assert_match log_in <(jq '.holders[0].sites[0].function' why.json)
    done
}

test_a_suspect_that_the_destructors_free_was_held() {
    can_snapshot
    $CXX -g -O1 -x c++ -o hoard - <<'END'
#include <list>
#include <string>
#include <unistd.h>
std::list<std::string> kept;
int main() {
    for (int i = 0; i < 2000; i++) kept.emplace_back(16000, 'x'), usleep(500);
}
END
    memgc record --paths --rate 1e-3 -o trace -- ./hoard
    memgc report --json trace | jq '[.leak_suspects[], .other_growth[]][0]' >row
    assert_between "$(jq .held_bytes row)" 28000000 36000000
}

test_a_signal_that_ends_the_program_waits_for_its_snapshot() {
    build
    local signal status
    for signal in INT TERM; do
        rm -f ready
        start memgc record --paths -o trace -- ./growing signals
        kill -$signal "$pid"
        status=0
        wait "$job" || status=$?
        assert_equal "$(kill -l "$status")" $signal
        assert_held 1 trace
    done
}

test_a_program_does_not_outlive_the_signal_that_waits_for_its_snapshot() {
    build
    touch stop
    for mode in masked outrun; do
        assert_status 143 memgc record --paths -o trace -- ./growing $mode
        assert_held 1 trace
    done
}

test_an_attached_process_gives_its_snapshot_before_its_destructors() {
    build
    start ./growing
    memgc record --pid "$pid" --paths --rate 1e-2 -o trace &
    local recorder=$!
    wait_until grow_is_recorded
    finish
    wait "$recorder"
    assert_held $((1 + growths)) trace
}

test_the_end_of_an_attach_counts_what_came_before_it() {
    build
    start ./growing
    memgc record --pid "$pid" --paths --duration 100ms -o trace
    finish
    assert_held 1 trace
    assert_status 3 memgc why --max-lost 500K trace
}

has_snapshots() {
    [[ $(memgc why --json trace 2>/dev/null | jq .snapshots) == "$1" ]]
}

window_follows_snapshots() {
    memgc dump --extra trace 2>/dev/null |
        awk '/ paths_end / { seen = 0 } / window$/ { seen = 1 } END { exit !seen }'
}

test_a_later_snapshot_leaves_the_earlier_one_even_in_a_flight_recording() {
    build
    start memgc record --paths-at 4M --rate 1e-3 --max-size 128K -o trace -- ./growing churn
    wait_until has_snapshots 1
    grow
    memgc why --refresh trace >out
    assert_match 'number 2 of 2' out
    wait_until window_follows_snapshots
    finish
    assert_held 2 trace
    assert_held 1 --snapshot 1 trace
    assert_status 1 memgc why --snapshot 3 trace
    memgc diff --by held trace >out
    assert_match 'grew +global sessions' out
}

test_blocks_that_die_during_the_search_are_in_the_snapshot() {
    build
    start memgc record --rate 1e-2 -o trace -- ./growing churn
    memgc why --refresh --json --group function trace >why.json
    finish
    assert_between "$(jq '.sites[] | select(.function | test("turn_ring")).bytes' why.json)" 400000 600000
}

run_tests
