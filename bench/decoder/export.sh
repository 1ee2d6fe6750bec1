#!/bin/bash
# How fast memgc export writes each format, and how large the page gets.
#
# The target is for the largest of memtrace's example traces, which is not the project's to ship.
# It stands for ten times the speed of memtrace's `flamegraph`.
# shellcheck source=bench/measure.sh
. "$(dirname "$0")/../measure.sh"

: "${SHARED:=$SRCDIR/../shared}"

megabytes() {
    calculate %f "$(wc -c <"$1") / 1e6"
}

# measure TRACE [FOLDED-TARGET]
measure() {
    local trace=$1 format
    for format in folded pprof perfetto html; do
        race "$format" "memgc export --format $format '$trace' >/dev/null"
    done
    result "folded, MB of trace a second" %.1f "$(megabytes "$trace") / ${seconds[folded]}" "${@:2}"
    for format in folded pprof perfetto html; do
        result "$format, seconds" %.2f "${seconds[$format]}"
        result "$format, peak RSS in MiB" %.0f "${peak_kib[$format]} / 1024"
    done
    memgc export -o "$SCRATCH/page.html" "$trace"
    result "the page, MB" %.1f "$(megabytes "$SCRATCH/page.html")" '< 6.5'
}

heading "Export: the OCaml compiler, 84,270 allocations"
if [[ -r $SHARED/traces/upstream-ocamlopt-v1.ctf ]]; then
    measure "$SHARED/traces/upstream-ocamlopt-v1.ctf" '>= 13'
else
    echo "skipped: $SHARED/traces/upstream-ocamlopt-v1.ctf is absent"
fi

heading "Export: 1,000,000 allocations, nearly all with stacks of their own"
tests/export/write-trace sprawl 1000000 >"$SCRATCH/sprawl.ctf"
ROUNDS=2 measure "$SCRATCH/sprawl.ctf"
result "making that page, peak RSS in MiB" %.0f "${peak_kib[html]} / 1024" '< 300'
