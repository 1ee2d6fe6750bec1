#!/bin/bash
# What a snapshot of a malloc heap costs: the program's stop, the whole wait, and the search's memory.
# shellcheck source=bench/measure.sh
source "$(dirname "$0")/../measure.sh"

: "${BLOCKS:=10000000}" "${SHAPES:=chains tree list}"

# watch_searcher WHY PROGRAM: the searcher is the child of `why`, and the copy is the program's sibling.
watch_searcher() {
    local searcher copy
    until searcher=$(pgrep -P "$1") || [[ -e stop ]]; do sleep 0.02; done
    while cat "/proc/${searcher:-none}/"{stat,status} 2>/dev/null; do
        copy=$(pgrep -P $$ -x heap | grep -vx "$2") || :
        awk '/^(VmPTE|Private_Dirty):/ { kib += $2 } END { print "Copy:", kib + 0 }' \
            "/proc/${copy:-none}/"{status,smaps_rollup} 2>/dev/null || :
        sleep 0.25
    done
}

# snapshot BLOCKS SHAPE: sets stop_ms, whole_s, memory_kib, search_s and saved_bytes.
snapshot() {
    cd "$(mktemp -d -p "$SCRATCH")"
    "$BUILDDIR/bench/snapshots/heap" "$@" >out &
    local program=$! why start
    until grep -qs ready out; do sleep 0.1; done
    start=$EPOCHREALTIME
    memgc why --pid "$program" --json -o saved >why.json &
    why=$!
    watch_searcher "$why" "$program" >memory &
    wait "$why"
    whole_s=$(calculate %.3f "$EPOCHREALTIME - $start")
    touch stop
    wait
    jq -e ".heap_bytes > 100 * $1 and .lost_bytes == 0" why.json >/dev/null
    stop_ms=$(tail -n 1 out)
    saved_bytes=$(stat -c %s saved)
    memory_kib=$(awk '$1 == "VmHWM:" { own = $2 } $1 == "Copy:" && $2 > copy { copy = $2 }
        END { print own + copy }' memory)
    search_s=$(awk -v hz="$(getconf CLK_TCK)" 'NF > 40 { s = ($14 + $15) / hz } END { print s }' memory)
}

heading "Snapshots of $BLOCKS blocks of 112 bytes"
for shape in $SHAPES; do
    snapshot $((BLOCKS / 10)) "$shape"
    tenth_s=$whole_s
    snapshot "$BLOCKS" "$shape"
    result "$shape: the program is stopped for, ms" %.0f "$stop_ms" '< 100'
    result "  the whole answer, s" %.2f "$whole_s" '< 10'
    result "  the search's CPU time, s" %.2f "$search_s"
    result "  the whole, over that of a tenth of the heap" %.1f "$whole_s / $tenth_s" '<= 12'
    result "  memory, with the copy's, over the heap" %.2f "$memory_kib * 1024 / (112 * $BLOCKS)" '< 1 / 2'
    result "  the saved snapshot, over the heap" %.6f "$saved_bytes / (112 * $BLOCKS)" '< 0.01'
done
