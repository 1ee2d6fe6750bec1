#!/bin/bash
# How long a scrape of memgc serve takes, and whether its memory follows a recording's length.
# shellcheck source=bench/measure.sh
. "$(dirname "$0")/../measure.sh"

: "${SHARED:=$SRCDIR/../shared}"
: "${BATCHES:=30}"
have memgc-serve && have curl || exit 0

# serve FILE: sets $server and $url.
serve() {
    exec {output}< <(exec memgc serve --listen 127.0.0.1:0 "$1")
    server=$!
    read -r url <&"$output"
}

# scrape PATH: prints the seconds that it took.
scrape() {
    curl -sf --noproxy '*' -o /dev/null -w '%{time_total}\n' "$url$1"
}

cpu_ns() {
    cut -d' ' -f1 "/proc/$server/schedstat"
}

# peak_after BATCHES: the server's peak RSS in KiB, after following a flight recording of a program
# whose every block has a new stack. It is scraped once a batch.
peak_after() {
    local runs=$SCRATCH/runs-$1 batch
    mkdir "$runs"
    serve "$runs"
    for ((batch = 0; batch < $1; batch++)); do
        echo 4000
        scrape debug/pprof/heap >/dev/null
    done | memgc record --rate 1 --max-size 1M --output-dir "$runs" -- tests/serve/wanderer 2>/dev/null
    scrape metrics >/dev/null
    awk '$1 == "VmHWM:" { print $2 }' "/proc/$server/status"
    kill "$server"
}

heading "Serving: the OCaml compiler, 84,270 allocations"
if [[ -r $SHARED/traces/upstream-ocamlopt-v1.ctf ]]; then
    serve "$SHARED/traces/upstream-ocamlopt-v1.ctf"
    result "the first scrape, ms" %.0f "1000 * $(scrape debug/pprof/allocs)" '< 200'
    for path in debug/pprof/heap metrics; do
        before=$(cpu_ns)
        took=$(for ((round = 0; round < ROUNDS; round++)); do scrape $path; done | median)
        result "/$path, ms" %.0f "1000 * $took" '< 200'
        result "/$path, ms of the server's CPU" %.0f "($(cpu_ns) - $before) / 1e6 / $ROUNDS"
    done
    kill "$server"
else
    echo "skipped: $SHARED/traces/upstream-ocamlopt-v1.ctf is absent"
fi

heading "Serving: a recording within 1 MiB, of $((4000 * BATCHES)) stacks and of ten times as many"
short=$(peak_after "$BATCHES")
long=$(peak_after $((10 * BATCHES)))
result "the server's peak RSS, MiB" %.1f "$short / 1024"
result "after ten times as long, as a multiple" %.2f "$long / $short" '<= 1.2'
