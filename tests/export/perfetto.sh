#!/bin/bash
# memgc export --format perfetto.
# shellcheck source=tests/export/traces.sh
. "$(dirname "$0")/traces.sh"

readonly START_US=1700000000000000

export_events() {
    need jq
    trace "$1"
    memgc export -o events.json "$1.ctf"
}

# events CONDITION FILTER: applies the filter to the list of the events that meet the condition.
events() {
    jq -c "[.traceEvents[] | select($1)] | $2" events.json
}

test_pauses_are_slices_of_their_named_threads() {
    export_events service
    assert_equal "$(events '.ph == "X"' 'group_by(.tid) | map([.[0].tid, .[0].name, length])')" \
        '[[4242,"major pause",1],[4243,"minor pause",40]]'
    assert_equal "$(events '.name == "major pause"' ".[0] | [.ts - $START_US, .dur, .args]")" \
        '[7491999,8001,{"duration_ns":8000500,"promoted_bytes":800,"cause":"asked for"}]'
    assert_equal "$(events '.ph == "M"' 'map([.name, .tid, .args.name]) | .[0], .[2]')" \
        $'["process_name",4242,"/usr/bin/service"]\n["thread_name",4243,"worker"]'
}

test_the_live_counter_reaches_the_peak_and_the_end_of_the_report() {
    export_events service
    assert_equal "$(events '.name == "live"' 'map(.args.bytes) | max')" \
        "$(memgc info --json service.ctf | jq '8000 * .peak_live_samples')"
    assert_equal "$(events '.name == "live"' 'last.args.bytes')" \
        "$(reported_bytes --by live service.ctf)"
    assert_equal "$(events '.name == "live"' 'map(.ts) | . == sort')" true
}

test_the_live_counter_keeps_two_readings_a_millisecond_at_most() {
    need jq
    trace sprawl 5000 # half a second
    memgc export -o events.json sprawl.ctf
    assert_between "$(events '.name == "live"' length)" 400 1002
}

test_rss_and_the_heap_are_counters() {
    export_events service
    assert_equal "$(events '.ph == "C" and .name != "live"' '.[-3:] | map([.name, .args.bytes])')" \
        '[["RSS",13000000],["heap held",3000000],["heap free",500000]]'
}

test_every_event_has_what_perfetto_demands() {
    export_events hostile
    assert_equal "$(events true 'map(.ph) | unique')" '["C","M","X","i"]'
    assert_equal "$(events true 'all(.pid, .tid, .ts | type == "number")')" true
    assert_equal "$(events '.ph == "X"' 'all(.dur >= 0)')" true
    assert_equal "$(events '.ph == "C"' 'all(.args[] | type == "number")')" true
    assert_equal "$(events '.ph == "M"' 'all(.args.name | length > 0)')" true
}

test_hostile_names_stay_text_and_drops_are_marked() {
    export_events hostile
    iconv -f UTF-8 -t UTF-8 events.json >/dev/null
    assert_equal "$(events '.name == "thread_name"' 'map(.args.name) | .[5:7]')" \
        '["bad\\xff\\xc0utf8","quote\"back\\slash"]'
    assert_equal "$(events '.name == "dropped"' '.[0].args.samples')" 3
}

test_empty_and_several_traces_make_one_document() {
    export_events empty
    trace service
    cp empty.ctf again.ctf
    memgc export -o events.json empty.ctf service.ctf again.ctf
    assert_equal "$(events '.name == "process_name"' length)" 3
}

run_tests
