#!/bin/bash
# memgc export --format pprof, read by the real pprof.
# shellcheck source=tests/export/traces.sh
. "$(dirname "$0")/traces.sh"

# export_profile NAME [ARGUMENT...]: leaves the trace in NAME.ctf and its profile in heap.pb.gz.
export_profile() {
    need go jq
    [[ -e $1.ctf ]] || trace "$1"
    memgc export -o heap.pb.gz "${@:2}" "$1.ctf"
}

# Anything on standard error is a complaint about the file.
pprof() {
    go tool pprof "$@" heap.pb.gz 2>complaints
    [[ ! -s complaints ]] || fail "$(<complaints)"
}

# pprof_total SAMPLE-TYPE
pprof_total() {
    local unit=B
    [[ $1 == *_space ]] || unit=minimum
    pprof -top -unit=$unit -sample_index="$1" >top
    sed -nE 's/.* of ([0-9]+)B? total$/\1/p' top
}

test_the_four_heap_types_have_the_totals_of_the_report() {
    export_profile service
    pprof -raw >raw
    assert_equal "$(grep ^alloc_objects raw)" \
        'alloc_objects/count alloc_space/bytes[dflt] inuse_objects/count inuse_space/bytes'
    assert_match '^PeriodType: space bytes$' raw
    assert_match '^Period: 8000$' raw
    assert_match '^Time: 2023-11-1[45] ' raw

    local pair objects
    for pair in alloc:allocated inuse:live; do
        assert_equal "$(pprof_total "${pair%:*}_space")" \
            "$(reported_bytes --by "${pair#*:}" service.ctf)"
        objects=$(memgc report --json --by "${pair#*:}" service.ctf | jq '[.sites[].objects] | add')
        assert_between "$(pprof_total "${pair%:*}_objects")" $((objects - 2)) $((objects + 2))
    done
}

test_peak_and_promoted_bytes_are_further_types() {
    local by
    for by in peak promoted; do
        export_profile service --by $by
        assert_equal "$(pprof_total ${by}_space)" "$(reported_bytes --by $by service.ctf)"
        pprof -top >top
        assert_match "^Type: ${by}_space$" top
    done
}

test_cpu_samples_make_a_cpu_profile() {
    export_profile service --by cpu
    pprof -raw >raw
    assert_match '^PeriodType: cpu nanoseconds$' raw
    assert_match '^Period: 10000000$' raw
    assert_match '^samples/count cpu/nanoseconds' raw
    assert_match '^ +100 1000000000:' raw
}

test_stacks_keep_their_order_files_and_lines() {
    export_profile service --by live --focus remember
    pprof -traces -lines >traces
    assert_equal "$(grep -oE '\w+ \w+\.c:[0-9]+' traces | head -n 3 | paste -sd,)" \
        'remember session.c:50,serve server.c:20,main main.c:10'
    assert_match '^File: service$' traces
}

test_labels_types_and_threads_are_tags() {
    export_profile service
    local pair
    for pair in tenant=zenith:400000 tenant=acme:1600000 type=request:8000000 \
        thread=service:800000; do
        pprof -top -unit=B -tagfocus="${pair%:*}" >top
        assert_match "accounting for ${pair#*:}B" top
    done
}

test_the_sites_of_a_memtrace_file_are_those_of_the_report() {
    local file=$SRCDIR/tests/trace/data/three-domains-v3.ctf
    cp "$file" ocaml.ctf
    export_profile ocaml
    assert_equal "$(pprof_total alloc_space)" "$(reported_bytes ocaml.ctf)"
    pprof -top -lines -unit=B >top
    assert_equal "$(awk '$1 == "flat" { getline; print $1, $6, $7 }' top)" \
        "$(memgc report --json --site innermost ocaml.ctf |
            jq -r '.sites[0] | "\(.bytes)B \(.function) \(.file):\(.line)"')"
}

test_hostile_names_stay_text() {
    export_profile hostile
    pprof -raw >raw
    iconv -f UTF-8 -t UTF-8 raw >/dev/null
    assert_no_match $'\033' raw
    assert_match ' </script><script>alert\(1\)</script> ' raw
    assert_match ' bad\\xff\\xc0utf8 ' raw
    assert_match 'dropped: 3$' raw
}

test_a_stack_of_20025_frames_is_whole() {
    export_profile deep
    pprof -raw >raw
    assert_equal "$(awk -F: '/ 8000: / { print split($2, ids, " ") }' raw)" 20025
}

test_an_empty_trace_gives_an_empty_profile() {
    export_profile empty
    pprof -raw >raw
    assert_match '^alloc_objects/count' raw
}

test_the_times_follow_from_and_to() {
    export TZ=UTC
    export_profile service --from 2s --to 5s
    pprof -raw >raw
    assert_match '^Time: 2023-11-14 22:13:25 ' raw
    assert_match '^Duration: 3s' raw
    export_profile service --by live --to 5s
    pprof -raw >raw
    assert_match '^Time: 2023-11-14 22:13:25 ' raw
    assert_no_match '^Duration' raw
}

# addresses: a line for each location, with its address and its names.
addresses() {
    pprof -raw | sed -nE '/^Locations/,/^Mappings/s/^ *[0-9]+: (0x[0-9a-f]+) M=[0-9]+/\1/p' | sort
}

test_each_frame_has_an_address_of_its_own_in_every_profile() {
    export_profile service
    addresses >all
    assert_equal "$(cut -d' ' -f1 all | uniq -d)" ''
    export_profile service --from 5s
    addresses >late
    [[ -s late ]]
    assert_equal "$(comm -13 all late)" ''
}

test_a_cap_changes_no_total() {
    trace sprawl 10000
    local cap
    for cap in --max-stacks=1 --max-stacks=700 --max-size=16K --max-size=200K; do
        export_profile sprawl $cap
        assert_equal "$(pprof_total alloc_space)" 80000000
        assert_equal "$(pprof_total inuse_space)" "$(reported_bytes --by live sprawl.ctf)"
        if [[ $cap == *stacks* ]]; then
            assert_between "$(pprof -raw | grep -cE '^( +[0-9]+){4}:')" 1 "${cap#*=}"
        else
            assert_between "$(gzip -dcf heap.pb.gz | wc -c)" 1000 "$(numfmt --from=iec "${cap#*=}")"
        fi
    done
}

test_the_file_is_gzip() {
    built_with HAVE_ZLIB || skip "built without zlib"
    trace sprawl 30000
    export_profile sprawl
    gzip --test heap.pb.gz
    assert_equal "$(pprof_total alloc_space)" 240000000
}

run_tests
