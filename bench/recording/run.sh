#!/bin/bash
# What recording a libmemgc program costs, and whether the estimates are as good as they claim.
# shellcheck source=bench/measure.sh
source "$(dirname "$0")/../measure.sh"

# The trace of the image that valgrind ran, among those of its launchers.
largest() {
    stat -c '%s %n' "$@" | sort -n | tail -n 1 | cut -d ' ' -f 2-
}

count_instructions() {
    local plain recorded trace rate limit
    plain=$(instructions bench/binary-trees 17)
    for rate in 1e-5 1e-4; do
        trace=$SCRATCH/counted-$rate.ctf
        limit=$([[ $rate == 1e-5 ]] && echo 1 || echo 5)
        recorded=$(instructions memgc record --rate "$rate" -o "$trace" -- bench/binary-trees 17)
        result "extra instructions at rate $rate, %" %.2f "100 * ($recorded / $plain - 1)" "< $limit"
        memgc info --json "$(largest "$trace"*)" >"$SCRATCH/info"
        result "  samples taken" %d "$(jq .total_samples "$SCRATCH/info")" '> 0'
        result "  samples dropped" %d "$(jq .dropped_samples "$SCRATCH/info")" '== 0'
    done
}

measure_sizes() {
    local rate trace=$SCRATCH/sized.ctf
    for rate in 1e-5 1e-4 1e-3; do
        memgc record --rate "$rate" -o "$trace" -- bench/binary-trees 19 >/dev/null
        result "trace size over memtrace's encoding at rate $rate" %.2f \
            "$(wc -c <"$trace") / $(bench/plain-size <"$trace")" '<= 1.2'
    done
}

# cover NAME RATE COMMAND...: rate 1 gives the true bytes. A site that gets no sample gets no
# interval, so only those that expect ten or more are counted.
cover() {
    local name=$1 rate=$2 trace=$SCRATCH/covered.ctf seed covered
    shift 2
    memgc record --rate 1 -o "$trace" -- "$@" >/dev/null
    memgc report --json "$trace" |
        jq --argjson rate "$rate" '.sites | map(select(.samples * $rate >= 10))' >"$SCRATCH/truth"
    for ((seed = 1; seed <= 200; seed++)); do
        MEMGC_SEED=$seed memgc record --rate "$rate" -o "$trace" -- "$@" >/dev/null
        memgc report --json "$trace"
    done >"$SCRATCH/reports"
    covered=$(jq -s --slurpfile truth "$SCRATCH/truth" '
        [.[] as $report | $truth[0][] as $site | any($report.sites[];
            [.function, .file, .line] == ($site | [.function, .file, .line]) and
            .bytes_low <= $site.bytes and $site.bytes <= .bytes_high)]
        | 100 * (map(select(.)) | length) / length' "$SCRATCH/reports")
    result "95% intervals that cover the truth, $name, %" %.1f "$covered" '>= 92'
    result "  and are no wider than they need be" %.1f "$covered" '<= 98'
}

heading 'Recording binary trees'
if have valgrind; then
    count_instructions
fi
measure_sizes

heading 'Estimates over 200 seeds'
cover 'binary trees' 1e-3 bench/binary-trees 10
cover 'a word index' 1e-2 examples/wordindex "$SRCDIR/runtime/gc"
