#!/bin/bash
# Each view finds what is planted in examples/leaky, and does not blame its steady cache.
# shellcheck source=tests/support/tap.sh
source "$(dirname "$0")/../support/tap.sh"

readonly REQUESTS=400000 LEAKED_BYTES=$((400000 * (128 + 32) / 8)) CACHE_BYTES=$((12000 * 2008))
trace=$(mktemp)
trap 'rm -f "$trace"' EXIT

recorded() {
    need memgc jq
    [[ -s $trace ]] || MEMGC_SEED=1 memgc record --rate 1e-3 -o "$trace" -- \
        "$BUILDDIR/examples/leaky" "$REQUESTS"
}

# assert_near ACTUAL EXPECTED: within a tenth.
assert_near() {
    assert_between "$1" $(($2 * 9 / 10)) $(($2 * 11 / 10))
}

test_the_leak_is_the_only_suspect_though_the_cache_is_larger() {
    recorded
    memgc report --json --by live --group function "$trace" >live.json
    assert_equal "$(jq -r '.sites[0].function' live.json)" load_page
    assert_near "$(jq '.sites[0].bytes' live.json)" "$CACHE_BYTES"
    assert_equal "$(jq -c '[.leak_suspects[].function]' live.json)" '["log_in"]'
    assert_near "$(jq '.leak_suspects[0].live_bytes' live.json)" "$LEAKED_BYTES"
}

test_why_leads_from_the_session_table_to_the_leak() {
    recorded
    memgc why --json "$trace" | jq -r '.sites[] | "\(.function): \(.paths[].path)"' >paths
    assert_match '^log_in: root "sessions" → table.buckets → entry.next ×6249 → entry.value$' paths
    assert_match '^load_page: root "cache" → cache.pages$' paths
    assert_no_match '^render_reply|^log_in: root "(cache|audit)"' paths
}

test_the_audit_trail_is_blamed_for_the_pauses() {
    recorded
    memgc pauses --json "$trace" >pauses.json
    assert_equal "$(jq -r '.sites[0].function' pauses.json)" write_audit_entry
    assert_near "$(jq '.sites[0].bytes' pauses.json)" $((REQUESTS * 408))
}

test_labels_name_the_tenant_that_leaks() {
    recorded
    memgc report --json --by live --type session --label tenant=initech "$trace" >initech.json
    memgc report --json --by live --type session "$trace" >all.json
    assert_near "$(jq .total_bytes initech.json)" $((REQUESTS * 128 / 8))
    assert_equal "$(jq .total_bytes initech.json)" "$(jq .total_bytes all.json)"
}

test_little_of_the_rss_is_left_unexplained() {
    recorded
    assert_between "$(memgc report --json "$trace" | jq '.rss.end | .unexplained_bytes / .rss_bytes')" \
        -0.25 0.25
}

has_leaked_more_than_the_cache() {
    [[ $(memgc report --json --by live --group function flight.ctf 2>/dev/null |
        jq -r '(.sites | map({(.function): .bytes}) | add) as $live
            | $live.log_in > 1.5 * $live.load_page and $live.load_page > 0') == true ]]
}

test_a_bounded_recording_answers_while_it_runs_and_after_a_kill() {
    need memgc jq
    MEMGC_SEED=1 memgc record --max-size 256K -o flight.ctf -- "$BUILDDIR/examples/leaky" 0 &
    local recorder=$! status=0
    # shellcheck disable=SC2064 # the id is wanted as it is now
    trap "kill $recorder 2>/dev/null || true" EXIT
    wait_until has_leaked_more_than_the_cache
    memgc why --refresh flight.ctf >why.txt
    assert_match 'root "sessions" → table.buckets → entry.next' why.txt

    kill -KILL "$(memgc info --json flight.ctf | jq .pid)"
    wait "$recorder" || status=$?
    assert_equal "$status" 137
    assert_between "$(stat -c %s flight.ctf)" 1 $((256 * 1024))
    assert_equal "$(memgc report --json --by live flight.ctf | jq -r '.sites[0].function')" log_in
}

run_tests
