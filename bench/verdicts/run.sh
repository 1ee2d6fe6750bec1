#!/bin/bash
# How often the report's verdicts are right, on programs whose truth is known.
# SEEDS sets the runs of each program, and JOBS how many go side by side; they mostly sleep.
# shellcheck source=bench/measure.sh
source "$(dirname "$0")/../measure.sh"

: "${SEEDS:=50}" "${JOBS:=8}"
have jq || exit 0

# trial NAME MODE SEED: leaves the run's report in a file of JSON.
trial() {
    local folder=$SCRATCH/$1.$2.$3 limit=()
    [[ $2 == unbounded ]] || limit=(--max-size 64K)
    mkdir "$folder"
    # The pipe stays open until a daemon has ended too.
    MEMGC_SEED=$3 memgc record "${limit[@]}" -o "$folder/t" -- bench/verdicts/subject "$1" 2>&1 |
        cat >/dev/null
    printf '{"name": "%s", "mode": "%s", "report": %s}\n' "$1" "$2" \
        "$(memgc report --json --by peak --group function "$folder"/t* 2>/dev/null)" >"$folder.json"
    rm -r "$folder"
}
export -f trial
export SCRATCH

bench/verdicts/subject >"$SCRATCH/subjects"
seed=0
while read -r name _; do
    seq -f "$name unbounded %g" $((seed + 1)) $((seed += SEEDS))
    seq -f "$name bounded %g" $((seed + 1)) $((seed += SEEDS))
done <"$SCRATCH/subjects" | xargs -P "$JOBS" -n 3 bash -c 'trial "$@"' trial

# One line for each run: name, mode, whether the planted leak is named, whether anything else is,
# the peak of the function `innocent` with its interval, and the interval of the leak's rate.
cat "$SCRATCH"/*.json | jq -r '[.report.leak_suspects[].function] as $suspects
    | ([.report.sites[] | select(.function == "innocent")][0] // {}) as $peak
    | ([.report.leak_suspects[] | select(.function == "planted")][0] // {}) as $leak
    | [.name, .mode, ($suspects - ($suspects - ["planted"]) | length),
       ($suspects - ["planted"] | length), $peak.bytes // 0, $peak.bytes_low // 0,
       $peak.bytes_high // 0, $leak.growth_bytes_per_second_low // 0,
       $leak.growth_bytes_per_second_high // 0] | join(" ")' >"$SCRATCH/runs"

# mean CONDITION EXPRESSION: over the runs that meet the condition, times 100.
mean() {
    awk "NR == FNR { truth[\$1] = \$2; peak[\$1] = \$3; rate[\$1] = \$4; next }
        { name = \$1; mode = \$2; named = \$3; blamed = \$4; bytes = \$5; low = \$6; high = \$7 }
        { slowest = \$8; fastest = \$9 }
        $1 { sum += ($2); count++ }
        END { print 100 * sum / count }" "$SCRATCH/subjects" "$SCRATCH/runs"
}

for mode in unbounded bounded; do
    heading "Leak suspects, $mode, in % of $SEEDS runs of each program"
    while read -r name truth _; do
        if [[ $truth == leaks ]]; then
            result "  $name is named" %.0f "$(mean "name == \"$name\" && mode == \"$mode\"" named)"
        else
            result "  $name has a suspect" %.0f \
                "$(mean "name == \"$name\" && mode == \"$mode\"" 'blamed > 0')"
        fi
    done <"$SCRATCH/subjects"
    result 'planted leaks that are named' %.1f \
        "$(mean "truth[name] == \"leaks\" && mode == \"$mode\"" named)" '>= 95'
    result 'their runs that blame something else' %.1f \
        "$(mean "truth[name] == \"leaks\" && mode == \"$mode\"" 'blamed > 0')" '< 2'
    result 'innocent runs with any suspect' %.1f \
        "$(mean "truth[name] == \"innocent\" && mode == \"$mode\"" 'blamed > 0')" '< 2'
    result 'intervals of growth that hold the truth' %.1f \
        "$(mean "rate[name] > 0 && named && mode == \"$mode\"" \
            'slowest <= rate[name] && rate[name] <= fastest')" '>= 90'
done

for mode in unbounded bounded; do
    heading "The peak, $mode"
    while read -r name _ peak _; do
        ((peak > 0)) || continue
        bias=$(mean "name == \"$name\" && mode == \"$mode\"" 'bytes / peak[name] - 1')
        result "$name, distance of the mean from the truth in %" %.1f "sqrt(($bias) ^ 2)" '< 5'
    done <"$SCRATCH/subjects"
    result 'intervals that hold the truth, %' %.1f \
        "$(mean "peak[name] > 0 && mode == \"$mode\"" 'low <= peak[name] && peak[name] <= high')" '>= 92'
done

heading "The report's memory"
bench/verdicts/hoard 10000000 | command time -f %M -o "$SCRATCH/rss" memgc report - >/dev/null
result 'peak RSS at 10 million live samples, GB' %.2f "$(<"$SCRATCH/rss") * 1024 / 1e9" '< 0.8'
