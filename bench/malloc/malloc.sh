#!/bin/bash
# What `memgc record` costs real malloc programs, beside heaptrack and jemalloc's profiler.
#
# Wall times are of the full workloads. The runs under valgrind and heaptrack do PERCENT of the
# work, 5 by default. WORKLOADS picks some of the programs.
: "${ROUNDS:=7}" "${PERCENT:=5}" "${WORKLOADS:=lua sqlite python clang}"
# shellcheck source=bench/measure.sh
. "$(dirname "$0")/../measure.sh"
# shellcheck source=bench/malloc/workloads.sh
. "$SRCDIR/bench/malloc/workloads.sh"

declare -A instruction_targets=([lua]='< 4.5' [sqlite]='< 1.5')
record=(memgc record -o "$SCRATCH/trace")
jemalloc=libjemalloc.so.2

# Runs `instructions` with a scratch folder of its own, so that several can run at once.
count_as() {
    mkdir -p "$SCRATCH/$1"
    SCRATCH=$SCRATCH/$1 instructions "${@:2}" "${workload[@]}" >"$SCRATCH/$1.count" 2>/dev/null
}

extra_percent() {
    echo "100 * ($(<"$SCRATCH/$1.count") / $(<"$SCRATCH/$2.count") - 1)"
}

measure_instructions() {
    count_as plain &
    count_as memgc "${record[@]}" --
    wait $!
    rm "$SCRATCH"/trace*
    result "extra instructions, %" %.2f "$(extra_percent memgc plain)" ${1:+"$1"}

    if [[ -n $(LD_PRELOAD=$jemalloc MALLOC_CONF=prof:true env true 2>&1) ]]; then
        echo "skipped: jemalloc with its profiler is not installed"
        return
    fi
    LD_PRELOAD=$jemalloc count_as jemalloc &
    LD_PRELOAD=$jemalloc MALLOC_CONF=prof:true,lg_prof_sample:16 count_as profiler
    wait $!
    result "  jemalloc's profiler at 64 KiB, over plain jemalloc, %" %.2f \
        "$(extra_percent profiler jemalloc)"
    result "  ours over theirs" %.2f \
        "($(extra_percent memgc plain)) / ($(extra_percent profiler jemalloc))" '< 1'
}

# The inner `time` sees the program alone, without the recorder.
measure_default_rate() {
    local program_time=(time -f %M -o "$SCRATCH/peak")
    race plain "${workload[*]@Q}" \
        memgc "${record[*]@Q} -- ${program_time[*]@Q} ${workload[*]@Q} 2>/dev/null"
    cmp "$SCRATCH/plain.out" "$SCRATCH/memgc.out"
    result "wall time over plain (${seconds[plain]} s)" %.3f \
        "${seconds[memgc]} / ${seconds[plain]}" '<= 1.10'
    result "extra memory in the program, MB" %.1f \
        "($(<"$SCRATCH/peak") - ${peak_kib[plain]}) * 1024 / 1e6" '< 8'
    rm "$SCRATCH"/trace*
}

measure_beside_heaptrack() {
    race exact "${record[*]@Q} --rate 1 -- ${workload[*]@Q} 2>/dev/null" \
        heaptrack "heaptrack -o '$SCRATCH/heaptrack' ${workload[*]@Q} 2>/dev/null"
    result "wall time at rate 1 over heaptrack's (${seconds[heaptrack]} s)" %.2f \
        "${seconds[exact]} / ${seconds[heaptrack]}" '< 1'
    "${record[@]}" -- "${workload[@]}" &>/dev/null
    compare_sites "$SCRATCH/trace" "$SCRATCH/heaptrack" >"$SCRATCH/sites"
    result "of $(wc -l <"$SCRATCH/sites") top sites, heaptrack's bytes in our 95% interval" %d \
        "$(awk '$1 <= 1' "$SCRATCH/sites" | wc -l)"
    cat "$SCRATCH/sites" >>"$SCRATCH/all-sites"
}

heading "Unwinding and start-up"
bench/malloc/walk >"$SCRATCH/walk"
read -r ours_ns libgcc_ns <"$SCRATCH/walk"
result "a stack of 32 frames, ns" %d "$ours_ns" '< 500'
result "  libgcc, ns" %d "$libgcc_ns"
ROUNDS=20 race start "${record[*]@Q} -- true 2>/dev/null"
result "memgc record -- true, ms" %d "1000 * ${seconds[start]}" '< 20'

for name in $WORKLOADS; do
    heading "malloc: $name"
    workload "$name" 100
    have "${workload[0]}" || continue
    measure_default_rate
    workload "$name" "$PERCENT"
    if have valgrind; then
        measure_instructions "${instruction_targets[$name]-}"
    fi
    if have heaptrack; then
        measure_beside_heaptrack
    fi
done

if [[ -s $SCRATCH/all-sites ]]; then
    heading "malloc: all workloads"
    result "top sites with heaptrack's bytes in our 95% interval, %" %.0f \
        "100 * $(awk '$1 <= 1' "$SCRATCH/all-sites" | wc -l) / $(wc -l <"$SCRATCH/all-sites")" '>= 95'
fi
