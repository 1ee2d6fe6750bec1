#!/bin/bash
# What ten times the roots, threads, scanners or weak references cost the collector, in processor
# time. Each figure is the median of ROUNDS ratios, whose two runs follow each other.
: "${ROUNDS:=3}"
# shellcheck source=bench/measure.sh
source "$(dirname "$0")/../measure.sh"

library=$BUILDDIR/runtime/.libs
for workload in crowds lifetimes recursion; do
    cc -O2 -g -pthread -I"$SRCDIR" -I"$SRCDIR/runtime/include" -o "$SCRATCH/$workload" \
        "$SRCDIR/bench/collector/suite/$workload.c" -L"$library" -Wl,-rpath,"$library" -lmemgc
done

# cpu 'WORKLOAD ARGUMENTS'
cpu() {
    local words
    read -ra words <<<"$1"
    "$SCRATCH/${words[0]}" "${words[@]:1}" | sed -n 's/.*cpu=\([0-9.]*\).*/\1/p'
}

# tenfold WHAT 'FEW' 'MANY'
tenfold() {
    local round ratio
    ratio=$(for ((round = 0; round < ROUNDS; round++)); do
        calculate '%f\n' "$(cpu "$3") / $(cpu "$2")"
    done | median)
    result "$1" %.1f "$ratio" '<= 12'
}

heading "Ten times as many: the processor time, over that of the fewer"
tenfold "4,000,000 rooted variables" 'recursion 99999 4' 'recursion 999990 4'
tenfold "2,000,000 handles" 'crowds handles 200000' 'crowds handles 2000000'
tenfold "2,000 threads" 'crowds threads 200' 'crowds threads 2000'
tenfold "40,000 scanners, with the same work" 'crowds scanners 4000' 'crowds scanners 40000'
tenfold "200,000 sleeping scanners" 'crowds sleepers 20000' 'crowds sleepers 200000'
tenfold "2,000,000 insertions into a weak table" 'crowds weak 200000' 'crowds weak 2000000'
tenfold "2,000,000 live weak references and finalisers" \
    'lifetimes 200000 800000' 'lifetimes 2000000 8000000'
