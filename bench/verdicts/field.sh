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
REQUESTS_PER_SECOND=80 RECORDED_REQUESTS=400

await() {
    local deadline=$((SECONDS + 60))
    until "$@" &>/dev/null; do
        ((SECONDS < deadline)) || { echo "$PWD: gave up on: $*" >&2 && return 1; }
        sleep 0.2
    done
}

# pace [--http SOCKET] REQUEST: see load.py.
pace() {
    python3 "$FIELD/load.py" "$REQUESTS_PER_SECOND" "$@"
}

# has_sent COUNT
has_sent() {
    (($(wc -l <sent) >= $1))
}

# true_rate SINCE: the bytes a second that the requests leaked, in the last three quarters of the
# time. A busy machine may not have kept the pace.
true_rate() {
    awk -v since="$1" -v now="$EPOCHREALTIME" -v bytes="$LEAK_BYTES" '
        $1 >= since + (now - since) / 4 { if (!count++) first = $1; last = $1 }
        END { printf "%d", bytes * (count - 1) / (last - first) }' sent
}

# judge NAME running|ended RATE
judge() {
    memgc report --json t.ctf 2>>report.log | tee "$2.json" |
        jq -c --arg name "$1 $2" --arg site "${planted_site[$service]}" --argjson rate "$3" \
            --from-file "$FIELD/score.jq" >>scores
    [[ ! ${KEEP-} ]] || memgc report t.ctf >"$2.txt" 2>/dev/null
}

# trial SERVICE leaks|innocent launched|attached: in a subshell and a folder of its own.
trial() {
    local service=$1 truth=$2 server load recorder=() since=$EPOCHREALTIME rate
    [[ $3 == attached ]] || recorder=(memgc record -o t.ctf --)
    mkfifo requests
    "start_$service" "${recorder[@]}" &>server.log &
    server=$!
    trap 'touch stop; kill "$server" 2>/dev/null || :' EXIT
    "load_$service" >load.log &
    load=$!
    await test -s sent
    if [[ $3 == attached ]]; then
        await has_sent 120
        memgc record --children --pid "$server" -o t.ctf 2>record.log &
        await test -s t.ctf
        since=$EPOCHREALTIME
    fi
    await has_sent $(($(wc -l <sent) + RECORDED_REQUESTS))
    judge "$*" running "$(true_rate "$since")"
    touch stop
    wait "$load"
    rate=$(true_rate "$since")
    # The others end with their input.
    [[ ! -S socket && ! -S .s.PGSQL.5432 ]] || kill "$server"
    wait
    trap - EXIT
    judge "$*" ended "$rate"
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

result 'runs that failed' %d "$runs - $(grep -c '"name": .* ended"' scores.json)" '== 0'
measure 'leaks of 10 MiB or more with the verdict none' is_cleared '== 0'
measure 'leaks in a heap that memgc sees, named first' is_named '>= 99'
measure 'innocent runs with a suspect' is_accused '< 0.5'
measure 'intervals of growth that hold the truth' holds_truth '>= 90'
