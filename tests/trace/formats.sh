#!/bin/bash
# Every format, from every kind of source, and what is said of bad ones.
# shellcheck source=tests/support/tap.sh
source "$(dirname "$0")/../support/tap.sh"

readonly DATA=$SRCDIR/tests/trace/data
readonly SAMPLE=$DATA/all-sources-v2.ctf

# assert_figures FOLDER: each trace there gives the figures and the dump of its .json file.
assert_figures() {
    local expected trace
    for expected in "$1"/*.json; do
        trace=${expected%.json}.ctf
        echo "$trace"
        assert_status 0 memgc info --json "$trace"
        assert_equal "$(<err)" ''
        assert_equal "$(jq -c --slurpfile e "$expected" \
            '. as $info | $e[0].info | with_entries(select(.value != $info[.key]))' out)" '{}'

        memgc report --json --site innermost "$trace" >out
        assert_equal "$(jq -c --slurpfile e "$expected" \
            '$e[0].top_sites - [.sites[] | {function, file, line, samples}]' out)" '[]'
        assert_equal "$(jq -c '[.sites[:3][].samples]' out)" \
            "$(jq -c '[.top_sites[:3][].samples]' "$expected")"

        assert_equal "$(memgc dump "$trace" | sha256sum)" "$(jq -r .dump_sha256 "$expected")  -"
    done
}

# overwrite FILE OFFSET BYTES: BYTES may have printf's escapes.
overwrite() {
    printf '%b' "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

# packet_offset FILE N: where packet N begins, counting from 0.
packet_offset() {
    local offset=0 i
    for ((i = 0; i < $2; i++)); do
        ((offset += $(od -An -tu4 -j $((offset + 4)) -N4 "$1") / 8))
    done
    echo "$offset"
}

allocations_in() {
    memgc info --json "$1" 2>/dev/null | jq .alloc_events
}

test_formats_1_to_3_give_the_figures_of_memtraces_reader() {
    need jq
    assert_figures "$DATA"
}

test_the_reference_traces_give_their_figures() {
    need jq
    [[ -d $SHARED/traces ]] || skip "the reference traces are absent"
    assert_figures "$SHARED/traces"
}

test_every_extra_record_of_the_first_release_is_read() {
    assert_status 0 memgc dump --extra "$DATA/every-record.ctf"
    diff out "$DATA/every-record.dump"
    assert_equal "$(<err)" ''
    memgc dump "$DATA/every-record.ctf" | diff - <(grep -E '^[0-9 ]+(alloc|promote|collect)' out)
}

test_a_recording_with_facts_mappings_and_a_snapshot_is_read() {
    need jq
    assert_status 0 memgc dump --extra "$DATA/facts-and-mappings.ctf"
    diff out "$DATA/facts-and-mappings.dump"
    memgc report --json --heap mapped --by live "$DATA/facts-and-mappings.ctf" >out
    assert_equal "$(jq -c '[.sites[] | [.function, .bytes]]' out)" '[["map_pages",8192]]'
    memgc why --json "$DATA/facts-and-mappings.ctf" >out
    assert_equal "$(jq .lost_bytes out)" 48
}

test_a_saved_snapshot_is_read() {
    need jq
    assert_status 0 memgc dump --extra "$DATA/saved-snapshot.ctf"
    diff out "$DATA/saved-snapshot.dump"
    memgc why --json "$DATA/saved-snapshot.ctf" >out
    assert_equal "$(jq -c '[.lost_bytes, .holders[0].path, .types[0].type, .types[0].blocks]' out)" \
        '[1004000,"global sessions","Session",1000]'
}

test_standard_input_and_pipes_are_read() {
    memgc report --json "$SAMPLE" >expected
    memgc report --json - <"$SAMPLE" | diff - expected
    memgc report --json <(dd if="$SAMPLE" bs=3 status=none) | diff - expected
}

# check_compressor COMMAND MACRO
check_compressor() {
    need "$1" jq
    "$1" -c <"$SAMPLE" >packed
    if ! built_with "$2"; then
        assert_status 1 memgc info packed
        assert_match "compressed with $1, and memgc was built without" err
        return
    fi
    memgc info "$SAMPLE" >expected
    memgc info packed | diff - expected
    { head -c 999 "$SAMPLE" | "$1" -c && tail -c +1000 "$SAMPLE" | "$1" -c; } >members
    memgc info - <members | diff - expected

    head -c -2 packed >short
    assert_status 0 memgc info short
    assert_match 'warning: short: .*cut short' err
    overwrite packed $(($(stat -c %s packed) - 2)) 'no'
    assert_status 1 memgc info packed
    assert_match "its $1 data is damaged" err
}

test_gzip_is_read_and_its_faults_are_named() {
    check_compressor gzip HAVE_ZLIB
}

test_zstd_is_read_and_its_faults_are_named() {
    check_compressor zstd HAVE_ZSTD
    built_with HAVE_ZSTD || return 0
    zstd -c "$SAMPLE" | head -c 200 >stub
    assert_status 1 memgc info stub
    assert_match 'compressed data is cut short' err
}

test_a_cut_trace_is_read_up_to_the_cut_with_a_warning() {
    local size lines=0
    memgc dump "$SAMPLE" >whole
    for size in 9001 20000 40000 69694; do
        head -c "$size" "$SAMPLE" >cut.ctf
        assert_status 0 memgc dump cut.ctf
        assert_match "warning: cut.ctf: it is cut short at byte $size" err
        (($(wc -l <out) > lines)) || fail "nothing more was read from $size bytes"
        lines=$(wc -l <out)
        head -n "$lines" whole | cmp - out
    done
    assert_equal "$lines" $(($(wc -l <whole) - 1))
}

test_a_cut_between_the_packets_of_our_own_trace_is_noticed() {
    need jq
    head -c "$(packet_offset "$DATA/every-record.ctf" 2)" "$DATA/every-record.ctf" >cut.ctf
    assert_status 0 memgc info --json cut.ctf
    assert_match 'cut short' err
    assert_equal "$(jq -c '[.complete, .alloc_events]' out)" '[false,5]'
}

test_a_damaged_packet_is_named_by_its_offset_and_what_came_before_is_kept() {
    need jq
    local offset
    offset=$(packet_offset "$SAMPLE" 3)
    head -c "$offset" "$SAMPLE" >before.ctf
    cat "$SAMPLE" >damaged.ctf
    overwrite damaged.ctf $((offset + 69)) '\xfe'
    assert_status 1 memgc info --json damaged.ctf
    assert_match "error: damaged.ctf: the packet at byte $offset is damaged" err
    assert_between "$(jq .alloc_events out)" 1 3733
    assert_equal "$(jq .alloc_events out)" "$(allocations_in before.ctf)"

    assert_status 1 memgc report damaged.ctf
    assert_match 'Majext' out
}

test_packets_of_another_process_are_passed_over() {
    need jq
    cat "$SAMPLE" "$DATA/deep-stacks-v2.ctf" >mixed.ctf
    assert_status 0 memgc info --json mixed.ctf
    assert_match 'passed over 3 packets that another process wrote' err
    assert_equal "$(jq .alloc_events out)" 3734
}

test_a_file_of_another_kind_is_named_as_such() {
    local file
    echo 'some notes' >text
    echo '{"sites": []}' >json
    printf '\x00\x01\x02\x03\x04' >binary
    head -c 20 "$SAMPLE" >header
    memgc export --format pprof -o pprof "$SAMPLE"
    : >empty
    mkdir folder
    cat "$SAMPLE" >later
    overwrite later 28 '\x04'
    declare -A says=([text]='it is text, not a' [json]='it is JSON' [empty]='it is empty'
        [binary]='not a memtrace or memgc trace' [header]='cut short at byte 20'
        [later]="none of memtrace's formats 1 to 3" ["$BUILDDIR/tools/memgc"]='an ELF binary'
        [pprof]='a pprof profile' [folder]='it is a directory' [absent]='No such file')
    for file in "${!says[@]}"; do
        assert_status 1 memgc report "$file"
        assert_match "${says[$file]}" err
        assert_equal "$(<out)" ''
    done
}

test_the_manuals_example_builds_and_counts_right() {
    sed -n '/^#include <errno.h>/,/^\.Ed/{/^\.Ed/d; s/\\e/\\/; p}' "$SRCDIR/man/memgc-trace.3" >count.c
    ${CC:-cc} -Wall -Werror -I"$SRCDIR/trace/include" -o count count.c \
        "$BUILDDIR/trace/.libs/libcodec.a"
    assert_equal "$(./count <"$SAMPLE")" $((11688 * 8000))
}

run_tests
