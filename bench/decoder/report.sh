#!/bin/bash
# The report's speed and memory, and how often its intervals hold the truth.
# shellcheck source=bench/measure.sh
source "$(dirname "$0")/../measure.sh"

readonly SEEDS=200

heading "Reading a trace of 100 MB, and one of 1 GB"
bench/decoder/synthesize 100 >"$SCRATCH/trace"
ROUNDS=3 race flat "memgc report $SCRATCH/trace" tree "memgc report --tree callers $SCRATCH/trace"
# The target stands for twenty times the speed of memtrace's `hotspots`.
result 'flat report, MB/s' %.0f "100 / ${seconds[flat]}" '>= 75'
result 'tree of callers, MB/s' %.0f "100 / ${seconds[tree]}"

# The long trace goes to both through pipes, to spare the disk.
mkfifo "$SCRATCH/pipe"
command time -f %M -o "$SCRATCH/tree.kib" memgc report --tree callers "$SCRATCH/pipe" >/dev/null &
bench/decoder/synthesize 1000 | tee "$SCRATCH/pipe" |
    command time -f %M -o "$SCRATCH/flat.kib" memgc report - >/dev/null
wait $!
result 'flat report, peak RSS in MiB at 100 MB' %.1f "${peak_kib[flat]} / 1024"
result '  at 1 GB, as a multiple of that' %.2f "$(<"$SCRATCH/flat.kib") / ${peak_kib[flat]}" '< 1.2'
result 'tree of callers, peak RSS in MiB at 100 MB' %.1f "${peak_kib[tree]} / 1024"
result '  at 1 GB, as a multiple of that' %.2f "$(<"$SCRATCH/tree.kib") / ${peak_kib[tree]}" '< 1.2'

# coverage WHAT COMMAND...: $SCRATCH/truth has the true bytes by function. A function that gets no
# sample has no interval, which counts as a miss.
coverage() {
    local seed percent
    for ((seed = 1; seed <= SEEDS; seed++)); do
        MEMGC_SEED=$seed memgc record -o "$SCRATCH/trace" -- "${@:2}" >/dev/null
        memgc report --json --site innermost --group function "$SCRATCH/trace"
    done >"$SCRATCH/reports"
    percent=$(jq -s --slurpfile truth "$SCRATCH/truth" '$truth[0] as $bytes
        | 100 * ([.[].sites[] | select(.bytes_low <= $bytes[.function] and $bytes[.function] <= .bytes_high)]
                 | length) / (length * ($bytes | length))' "$SCRATCH/reports")
    result "$1, $(jq length "$SCRATCH/truth") sites, %" %.1f "$percent" '>= 92'
    result '  the same' %.1f "$percent" '<= 98'
}

heading "How often the 95% intervals hold the true bytes, over $SEEDS seeds"
if have jq; then
    bench/decoder/known >"$SCRATCH/truth"
    coverage "malloc, by the program's own count" bench/decoder/known

    # At rate 1 every word is sampled. Sites that expect under five samples are left out.
    memgc record --rate 1 -o "$SCRATCH/trace" -- examples/leaky 10000 >/dev/null
    memgc report --json --site innermost --group function "$SCRATCH/trace" |
        jq '[.sites[] | select(.bytes > 400000) | {(.function): .bytes}] | add' >"$SCRATCH/truth"
    coverage 'libmemgc, by a recording at rate 1' examples/leaky 10000
fi
