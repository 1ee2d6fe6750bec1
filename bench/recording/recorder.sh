#!/bin/bash
# What the recorder costs a program that fills --max-size, and one that starts many processes.
# shellcheck source=bench/measure.sh
source "$(dirname "$0")/../measure.sh"

: "${SIZES:=64M 256M 1G}" "${PARTS:=stalls script configure}"

stalls() {
    local size trace=$SCRATCH/flight.ctf longest_ms calls
    for size in $SIZES; do
        read -r longest_ms calls < <(
            memgc record --rate 1 --max-size "$size" -o "$trace" -- bench/stall "$trace" 1
        )
        result "longest stall at rate 1 with --max-size $size, ms" %.0f "$longest_ms" '< 100'
        result "  allocations a second, in millions" %.2f "$calls / 1e6"
        rm "$trace"
    done
}

script() {
    for _ in {1..500}; do
        echo "cat /dev/null"
    done >"$SCRATCH/script"
    race plain "bash $SCRATCH/script" \
        recorded "memgc record --output-dir $SCRATCH/runs -- bash $SCRATCH/script 2>/dev/null"
    result "a script of 500 short commands, over its plain time" %.2f \
        "${seconds[recorded]} / ${seconds[plain]}" '< 1.5'
}

# cpu_seconds [WRAPPER...]: of memgc's own configure script. The recorder is nobody's child by the
# end, so its time is read from /proc while it is still there.
cpu_seconds() (
    cd "$(mktemp -d -p "$SCRATCH")"
    # shellcheck disable=SC2016 # the inner shell expands it
    command time -f '%U %S' -o times "$@" sh -c '"$0" >/dev/null 2>&1
        for recorder in $(pgrep -P $PPID -x memgc); do cat /proc/$recorder/stat; done >recorder' \
        "$SRCDIR/configure"
    awk -v hz="$(getconf CLK_TCK)" '{ sum += FILENAME == "times" ? $1 + $2 : ($14 + $15) / hz }
        END { print sum }' times recorder
)

configure() {
    local round ratio
    ratio=$(for ((round = 0; round < ROUNDS; round++)); do
        calculate '%.3f\n' "$(cpu_seconds memgc record --output-dir runs --) / $(cpu_seconds)"
    done | median)
    result "a configure script, over its plain CPU time" %.2f "$ratio" '< 1.3'
}

heading 'The recorder'
for part in $PARTS; do
    "$part"
done
