#!/bin/bash
# suite.sh ['WORKLOAD ARGUMENTS'...]: the collector beside libgc, both with their default options,
# on programs of many kinds. With no arguments it runs them all, and checks the targets.
#
# Pairs are libmemgc/libgc. A figure is the median of ROUNDS runs in turn, but the longest pause is
# the least. Except in `threads`, pauses are in processor time and libgc has one marking thread.
: "${ROUNDS:=3}"
# shellcheck source=bench/measure.sh
source "$(dirname "$0")/../measure.sh"

here=$SRCDIR/bench/collector/suite
cliffs=('queue 1000 8000000' 'queue 500000 8000000 1' fragment buffers
    'buffers 1024 1024 100 2000' 'buffers 4096 4096 4 2000' 'buffers 4 4 40 1000 100'
    'recursion 500000 4' 'lifetimes 1000000 2000000' 'threads 8 1000000' 'calm 200 2000'
    vector 'vector 4096 100000 1')
survivors=(lru search-tree 'search-tree 200000 500000 1' interpreter)

build() {
    local flags=(-O2 -g -pthread -I"$SRCDIR" -I"$SRCDIR/runtime/include" "$here/$1.c")
    local library=$BUILDDIR/runtime/.libs
    [[ ! -e $SCRATCH/$1-memgc ]] || return 0
    cc "${flags[@]}" -L"$library" -Wl,-rpath,"$library" -lmemgc -o "$SCRATCH/$1-memgc"
    cc -DUSE_BOEHM "${flags[@]}" -lgc -o "$SCRATCH/$1-boehm"
}

# figures COLLECTOR KEY: that figure from each run of the last case.
figures() {
    grep -o "\b$2=[0-9.]*" "$SCRATCH/$1.lines" | cut -d = -f 2
}

# measure 'WORKLOAD ARGUMENTS': prints its row, and leaves its figures in ours[] and theirs[].
declare -A ours theirs
measure() {
    local words round collector key quiet=(LD_PRELOAD="$SCRATCH/cpu-clock.so" GC_MARKERS=1)
    read -ra words <<<"$1"
    [[ ${words[0]} != threads ]] || quiet=()
    build "${words[0]}"
    rm -f "$SCRATCH"/*.lines
    for ((round = 0; round < ROUNDS; round++)); do
        for collector in memgc boehm; do
            env "${quiet[@]}" "$SCRATCH/${words[0]}-$collector" "${words[@]:1}" \
                >>"$SCRATCH/$collector.lines"
        done
    done
    cmp <(figures memgc check) <(figures boehm check)
    for key in cpu sys peak final pauses; do
        ours[$key]=$(figures memgc $key | median) theirs[$key]=$(figures boehm $key | median)
    done
    ours[longest]=$(figures memgc longest | sort -n | sed -n 1p)
    theirs[longest]=$(figures boehm longest | sort -n | sed -n 1p)
    ours[ratio]=$(paste <(figures memgc cpu) <(figures boehm cpu) | awk '{ print $1 / $2 }' | median)
    printf '%-28s %5.2f' "$1" "${ours[ratio]}"
    for key in cpu sys peak final longest pauses; do
        printf '  %s %s/%s' $key "${ours[$key]}" "${theirs[$key]}"
    done
    echo
}

# note MEASURE EXPRESSION: keeps a case's value, for worst() and geometric_mean().
note() {
    calculate '%f\n' "$2" >>"$SCRATCH/$1.values"
}

worst() {
    sort -n "$SCRATCH/$1.values" | tail -n 1
}

geometric_mean() {
    awk '{ sum += log($1) } END { print exp(sum / NR) }' "$SCRATCH/$1.values"
}

# judge GROUP 'WORKLOAD ARGUMENTS'
judge() {
    local threads=1
    measure "$2"
    note "$1" "${ours[ratio]}"
    note all "${ours[ratio]}"
    case $2 in
    vector) note shuffle "${ours[ratio]}" ;;
    vector*) note shift "${ours[ratio]}" ;;
    *) note cpu "${ours[ratio]}" ;;
    esac
    case $2 in
    recursion*) note recursion "${ours[longest]} / ${theirs[longest]}" ;;
    *) note pause "${ours[longest]}" ;;
    esac
    case $2 in
    calm*) note calm "${ours[final]}" ;;
    threads*) read -r _ threads _ <<<"$2" ;;
    esac
    note peak "${ours[peak]} / (1.3 * ${theirs[peak]} + 10 * $threads)"
}

if ! pkg-config --exists bdw-gc; then
    echo "skipped: libgc is not installed"
    exit
fi
cc -O2 -shared -fPIC "$here/cpu-clock.c" -o "$SCRATCH/cpu-clock.so"

heading "The suite: CPU over libgc's, then seconds, MiB and milliseconds"
for case in "$@"; do
    measure "$case"
done
(($# == 0)) || exit 0
for case in "${cliffs[@]}"; do
    judge cliffs "$case"
done
for case in "${survivors[@]}"; do
    judge survivors "$case"
done
echo
result "CPU over libgc's, geometric mean of all" %.2f "$(geometric_mean all)"
result "  of the first ${#cliffs[@]}" %.2f "$(geometric_mean cliffs)" '<= 0.65'
result "  of the last ${#survivors[@]}" %.2f "$(geometric_mean survivors)"
result "  the worst, vector aside" %.2f "$(worst cpu)" '<= 1'
result "  vector, shuffled" %.2f "$(worst shuffle)" '<= 2'
result "  vector, shifted" %.2f "$(worst shift)" '<= 1.3'
result "worst peak RSS, over 1.3 of libgc's + 10 MiB a thread" %.2f "$(worst peak)" '<= 1'
result "longest pause, recursion aside, ms" %.2f "$(worst pause)" '<= 5'
result "recursion's longest pause, over libgc's" %.2f "$(worst recursion)" '<= 1'
result "calm's final RSS, MiB" %.0f "$(worst calm)" '<= 40'
