#!/bin/bash
# babeltrace2 reads our traces through the metadata that we ship, and sees what we see.
# shellcheck source=tests/support/tap.sh
source "$(dirname "$0")/../support/tap.sh"

# agrees TRACE: both readers give the same allocations, promotions and deaths at the same times.
agrees() {
    mkdir folder
    cp "$1" folder/stream
    cp "$SRCDIR/trace/memgc.tsdl" folder/metadata
    assert_status 0 babeltrace2 --clock-cycles --no-delta folder
    assert_equal "$(<err)" ''

    awk '{ time = substr($1, length($1) - 12, 12); kind = $2 }
         NR == 1 { start = time }
         kind ~ /^allocation/ { printf "%d alloc\n", time - start }
         kind == "promotion:" { printf "%d promote\n", time - start }
         kind == "death:" { printf "%d collect\n", time - start }' out >theirs
    memgc dump "$1" | awk '{ sub(/_.*/, "", $3); printf "%d %s\n", $1, $3 }' >ours
    assert_match alloc ours
    diff theirs ours
}

test_it_reads_a_trace_with_every_extra_record() {
    need babeltrace2
    agrees "$SRCDIR/tests/trace/data/every-record.ctf"
    assert_match 'executable = "app"' out
    assert_match '"new_entry"' out
}

test_it_reads_a_recording() {
    need babeltrace2
    MEMGC_SEED=1 memgc record --cpu 500 -o app.ctf -- "$BUILDDIR/examples/leaky" 50000
    agrees app.ctf
    assert_match promote ours
}

run_tests
