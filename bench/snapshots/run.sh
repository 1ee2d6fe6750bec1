#!/bin/bash
# What a snapshot of a malloc heap costs: the program's stop, the whole wait, and the search's memory.
# shellcheck source=bench/measure.sh
source "$(dirname "$0")/../measure.sh"

: "${BLOCKS:=10000000}" "${SHAPES:=chains tree list}"

# The searcher is the one child of the recorder, which is a child of `memgc record`.
watch_searcher() {
    local recorder searcher
    recorder=$(pgrep -P "$1" -x memgc)
    until searcher=$(pgrep -P "$recorder") || [[ -e stop ]]; do sleep 0.02; done
    while cat "/proc/${searcher:-none}/"{stat,status} 2>/dev/null; do sleep 0.05; done
}

# snapshot BLOCKS SHAPE: sets stop_ms, whole_s, search_kib and search_s.
snapshot() {
    cd "$(mktemp -d -p "$SCRATCH")"
    memgc record -o trace -- "$BUILDDIR/bench/snapshots/heap" "$@" >out &
    local record=$! start
    until grep -qs ready out; do sleep 0.1; done
    watch_searcher "$record" >memory &
    start=$EPOCHREALTIME
    memgc why --refresh --json trace >why.json 2>err
    whole_s=$(calculate %.3f "$EPOCHREALTIME - $start")
    touch stop
    wait
    jq -e ".total_bytes > 90 * $1 and .unreachable_bytes == 0" why.json >/dev/null
    stop_ms=$(tail -n 1 out)
    search_kib=$(awk '$1 == "VmHWM:" { kib = $2 } END { print kib }' memory)
    search_s=$(awk -v hz="$(getconf CLK_TCK)" 'NF > 40 { s = ($14 + $15) / hz } END { print s }' memory)
}

heading "Snapshots of $BLOCKS blocks of 112 bytes"
for shape in $SHAPES; do
    snapshot $((BLOCKS / 10)) "$shape"
    tenth_s=$whole_s
    snapshot "$BLOCKS" "$shape"
    result "$shape: the program is stopped for, ms" %.0f "$stop_ms" '< 150'
    result "  the whole snapshot, s" %.2f "$whole_s" '< 5'
    result "  the search's CPU time, s" %.2f "$search_s"
    result "  the whole, over that of a tenth of the heap" %.1f "$whole_s / $tenth_s" '<= 12'
    result "  the search's memory, over the heap" %.2f "$search_kib * 1024 / (112 * $BLOCKS)" '< 1 / 3'
done
