#!/bin/bash
# What conservative stacks cost beside precise roots, and what compaction gives back.
# A ratio is the median of ROUNDS pairs of runs in turn.
: "${ROUNDS:=3}"
# shellcheck source=bench/measure.sh
source "$(dirname "$0")/../measure.sh"

workloads=('queue 1000 8000000' 'queue 500000 8000000 1' fragment buffers 'recursion 500000 4'
    'lifetimes 1000000 2000000' 'threads 8 1000000' 'calm 200 2000' vector lru search-tree
    interpreter)

# build WORKLOAD VARIANT [FLAG...]
build() {
    local library=$BUILDDIR/runtime/.libs
    [[ -e $SCRATCH/$1-$2 ]] ||
        cc -O2 -pthread -I"$SRCDIR" -I"$SRCDIR/runtime/include" "${@:3}" \
            "$SRCDIR/bench/collector/suite/$1.c" -L"$library" -Wl,-rpath,"$library" -lmemgc \
            -o "$SCRATCH/$1-$2"
}

# figure KEY: from a workload's line on standard input.
figure() {
    grep -o "\b$1=[0-9.]*" | cut -d = -f 2
}

# ratios WORKLOAD [ARGUMENT...]: conservative over precise, for each round.
ratios() {
    local round precise conservative
    for ((round = 0; round < ROUNDS; round++)); do
        precise=$("$SCRATCH/$1-precise" "${@:2}")
        conservative=$(MEMGC_CONSERVATIVE=1 "$SCRATCH/$1-rootless" "${@:2}")
        [[ $(figure check <<<"$precise") == "$(figure check <<<"$conservative")" ]] || return 1
        calculate '%f\n' "$(figure cpu <<<"$conservative") / $(figure cpu <<<"$precise")"
    done
}

heading "Conservative stacks and no roots: CPU over that with precise roots"
for workload in "${workloads[@]}"; do
    read -ra words <<<"$workload"
    build "${words[0]}" precise
    build "${words[0]}" rootless -DNO_ROOTS
    ratios "${words[@]}" >"$SCRATCH/ratios"
    result "$workload" %.2f "$(median <"$SCRATCH/ratios")" '<= 1.1'
done

heading "fragment with compaction"
line=$(MEMGC_COMPACT=1 "$SCRATCH/fragment-precise")
result "final RSS, MiB" %.0f "$(figure final <<<"$line")" '<= 48'
line=$(MEMGC_COMPACT=1 MEMGC_LIMIT=200M "$SCRATCH/fragment-precise")
result "peak RSS with MEMGC_LIMIT=200M, MiB" %.0f "$(figure peak <<<"$line")"
