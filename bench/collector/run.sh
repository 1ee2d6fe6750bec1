#!/bin/bash
# The collector beside libgc, malloc and OCaml 5.3, all with their default options.
# shellcheck source=bench/measure.sh
source "$(dirname "$0")/../measure.sh"

here=$SRCDIR/bench/collector

# build_peers NAME: the same source on libgc and on malloc.
build_peers() {
    local flags=(-O2 -pthread -I"$SRCDIR" -I"$SRCDIR/runtime/include" "$here/$1.c" "$here/pauses.c")
    cc -DUSE_BOEHM "${flags[@]}" -lgc -o "$SCRATCH/$1-boehm"
    cc -DUSE_MALLOC "${flags[@]}" -o "$SCRATCH/$1-malloc"
}

build_ocaml() {
    local prefix
    for prefix in ${OCAML_PREFIXES//:/ }; do
        [[ $(OCAML_PREFIX=$prefix "$prefix/bin/ocamlopt" -version) == 5.3* ]] || continue
        cp "$here/binary_trees.ml" "$SCRATCH"
        (cd "$SCRATCH" && PATH=$prefix/bin:$PATH OCAMLLIB=$prefix/lib/ocaml \
            ocamlopt binary_trees.ml -o binary-trees-ocaml)
        return
    done
    echo "skipped: no OCaml 5.3 in OCAML_PREFIXES"
    false
}

# compare NAME ARGUMENTS [NAME COMMAND]...: races memgc, the peers and any others.
compare() {
    local program=$1 arguments=$2 name
    shift 2
    seconds=()
    PRINT_PAUSES=1 race memgc "bench/$program $arguments 2>>$SCRATCH/$program-memgc.pauses" \
        boehm "$SCRATCH/$program-boehm $arguments 2>>$SCRATCH/$program-boehm.pauses" \
        malloc "$SCRATCH/$program-malloc $arguments" "$@"
    for name in "${!seconds[@]}"; do
        cmp "$SCRATCH/memgc.out" "$SCRATCH/$name.out"
        printf '%-8s %8.3f s %8d MiB\n' "$name" "${seconds[$name]}" $((peak_kib[$name] / 1024))
    done
}

# pause NAME KEY: that figure from the median run of the cache.
pause() {
    grep -o "$2 [0-9.]*" "$SCRATCH/cache-$1.pauses" | cut -d ' ' -f 2 | median
}

if ! pkg-config --exists bdw-gc; then
    echo "skipped: libgc is not installed"
    exit
fi
: "${OCAML_PREFIXES:=}"
for program in binary-trees gcbench cache; do
    build_peers "$program"
done

heading "Binary trees, depth 19"
ocaml=()
if build_ocaml; then
    ocaml=(ocaml "$SCRATCH/binary-trees-ocaml 19")
fi
compare binary-trees 19 "${ocaml[@]}"
result "speed, over libgc's" %.2f "${seconds[boehm]} / ${seconds[memgc]}" '>= 3.3'
if ((${#ocaml[@]})); then
    result "speed, over OCaml 5.3's" %.2f "${seconds[ocaml]} / ${seconds[memgc]}" '> 1'
fi
result "peak RSS, over libgc's" %.2f "${peak_kib[memgc]} / ${peak_kib[boehm]}" '<= 1'

heading "Binary trees, depth 21"
ROUNDS=1 compare binary-trees 21
result "speed, over libgc's" %.2f "${seconds[boehm]} / ${seconds[memgc]}" '>= 3'

heading GCBench
compare gcbench ''
result "speed, over libgc's" %.2f "${seconds[boehm]} / ${seconds[memgc]}" '> 1'
result "peak RSS, over libgc's" %.2f "${peak_kib[memgc]} / ${peak_kib[boehm]}" '<= 1.2'

heading "A changing cache, 1 GB live"
ROUNDS=${CACHE_ROUNDS:-1} compare cache 1000
result "speed, over libgc's" %.2f "${seconds[boehm]} / ${seconds[memgc]}" '> 1'
result "peak RSS, over libgc's" %.2f "${peak_kib[memgc]} / ${peak_kib[boehm]}" '<= 1.2'
result "99th percentile of pauses, ms" %.2f "$(pause memgc p99_ms)" '< 5'
result "longest pause, ms" %.2f "$(pause memgc longest_ms)"
result "libgc's longest pause, ms" %.2f "$(pause boehm longest_ms)"
result "longest pause, over libgc's" %.3f \
    "$(pause memgc longest_ms) / $(pause boehm longest_ms)" '< 0.1'
race small "bench/cache 100" small_malloc "$SCRATCH/cache-malloc 100"
result "time with 1 GB live, over that with 100 MB" %.1f \
    "${seconds[memgc]} / ${seconds[small]}" '<= 12'
result "  the same on malloc" %.1f "${seconds[malloc]} / ${seconds[small_malloc]}"
result "  the same in instructions" %.1f \
    "$(instructions bench/cache 1000) / $(instructions bench/cache 100)" '<= 12'

heading "Binary trees in each of several threads"
ROUNDS=$((3 * ROUNDS)) race one "bench/binary-trees 19 1" two "bench/binary-trees 19 2" \
    apart "bench/binary-trees 19 & bench/binary-trees 19; wait"
ROUNDS=1 race many "bench/binary-trees 19 16"
result "throughput of 2 threads, over that of 1" %.2f \
    "2 * ${seconds[one]} / ${seconds[two]}" '>= 1.6'
result "  of 2 processes, which is all that the machine allows" %.2f \
    "2 * ${seconds[one]} / ${seconds[apart]}"
result "throughput of 16 threads, over that of 1" %.2f "16 * ${seconds[one]} / ${seconds[many]}"

heading "Root paths in a heap of 1 GB"
read -r full snapshot < <(MEMGC_TRACE=$SCRATCH/paths.ctf bench/root-paths)
result "a full collection, s" %.2f "$full"
result "a snapshot's time, over that" %.2f "$snapshot / $full" '<= 3'

heading "Probes with no tracer attached"
mkdir "$SCRATCH/plain"
(cd "$SCRATCH/plain" && "$SRCDIR/configure" --disable-sdt --disable-tools &&
    make -j"$(nproc)" bench/binary-trees) >/dev/null
result "extra instructions on binary trees, %" %.3f "100 * ($(instructions bench/binary-trees 17) \
    / $(instructions "$SCRATCH/plain/bench/binary-trees" 17) - 1)" '< 0.1'
