#!/bin/bash
# How often the report's verdicts are right on real programs: each with and without a planted leak,
# launched and attached. A run is judged twice, while it runs and once the program has ended.
# REPEATS sets the runs of each set-up, JOBS how many go side by side, and SERVICES which programs
# take part. If KEEP names a folder, the traces and reports are copied there.
# shellcheck source=bench/measure.sh
source "$(dirname "$0")/../measure.sh"
# shellcheck source=bench/verdicts/field/services.sh
source "$SRCDIR/bench/verdicts/field/services.sh"

: "${REPEATS:=5}" "${JOBS:=8}" "${SERVICES:=redis nginx postgresql gunicorn glib cxx php lua}"
# The first verdict comes after a leak of 12.8 MB.
REQUESTS_PER_SECOND=200 RECORDED_SECONDS=4

await() {
    local deadline=$((SECONDS + 60))
    until "$@" &>/dev/null; do
        ((SECONDS < deadline)) || { echo "$PWD: gave up on: $*" >&2 && return 1; }
        sleep 0.05
    done
}

# pace [--http SOCKET] REQUEST: see load.py.
pace() {
    python3 "$FIELD/load.py" "$REQUESTS_PER_SECOND" "$@"
}

# judge WHEN
judge() {
    memgc report --json t.ctf >"$1.json"
    [[ ! ${KEEP-} ]] || memgc report t.ctf >"$1.txt"
}

# trial SERVICE leaks|innocent launched|attached: in a subshell and a folder of its own.
trial() {
    local service=$1 truth=$2 server load recorder=() when
    [[ $3 == attached ]] || recorder=(memgc record -o t.ctf --)
    mkfifo requests
    "start_$service" "${recorder[@]}" &>server.log &
    server=$!
    trap 'touch stop; kill "$server" 2>/dev/null || :' EXIT
    "load_$service" >load.log &
    load=$!
    await test -e started
    if [[ $3 == attached ]]; then
        sleep 1.5
        memgc record --children --pid "$server" -o t.ctf 2>record.log &
        await test -s t.ctf
    fi
    sleep "$RECORDED_SECONDS"
    judge running
    touch stop
    wait "$load"
    # The others end with their input.
    [[ ! -S socket && ! -S .s.PGSQL.5432 ]] || kill "$server"
    wait
    trap - EXIT
    judge ended
    for when in running ended; do
        jq -c --arg name "$service $truth $3 $when" --arg site "${planted_site[$service]}" \
            --argjson rate "$(calculate %d "$(<pace) * $LEAK_BYTES")" \
            --from-file "$FIELD/score.jq" "$when.json"
    done >scores
}

heading "Verdicts on real programs, with $REPEATS runs of each set-up"
have jq && have python3 || exit 0
cd "$SCRATCH"
chmod 755 .
runs=0
for service in $SERVICES; do
    "prepare_$service" || continue
    for setup in {leaks,innocent}.{launched,attached}; do
        for ((repeat = 0; repeat < REPEATS; repeat++)); do
            ((runs++ < JOBS)) || wait -n || :
            mkdir -m 777 "run.$service.$setup.$repeat"
            (cd "run.$service.$setup.$repeat" && trial "$service" "${setup%.*}" "${setup#*.}") &
        done
    done
done
wait
((runs > 0)) || exit 0
[[ ! ${KEEP-} ]] || { rm -rf run.*/data && cp -r run.* "$KEEP"; }
jq -s . run.*/scores >scores.json

jq -r 'group_by(.name)[] | "  \(.[0].name): " + (group_by(.outcome)
    | map("\(length) \(.[0].outcome)") | join(", "))' scores.json

# measure WHAT KEY TARGET: the share that are true, of the reports to which the key applies.
measure() {
    local hits count
    read -r hits count < <(jq -r "map(.$2 | values) | \"\(map(select(.)) | length) \(length)\"" scores.json)
    ((count == 0)) || result "$1, % of $count" %.1f "100 * $hits / $count" "$3"
}

result 'runs that failed' %d "$runs - $(jq length scores.json) / 2" '== 0'
measure 'leaks of 10 MiB or more with the verdict none' is_cleared '== 0'
measure 'leaks in a heap that memgc sees, named first' is_named '>= 99'
measure 'innocent runs with a suspect' is_accused '< 0.5'
measure 'intervals of growth that hold the truth' holds_truth '>= 90'
