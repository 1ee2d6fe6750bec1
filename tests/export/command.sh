#!/bin/bash
# What memgc export does whatever the format: its usage, and its care for the output file.
# shellcheck source=tests/export/traces.sh
. "$(dirname "$0")/traces.sh"

readonly FORMATS=(pprof folded perfetto html)

damage() {
    printf 'XXXXXXXX' | dd of="$1" bs=1 seek=$(($(wc -c <"$1") - 100)) conv=notrunc status=none
}

assert_only_the_good_file_is_left() {
    assert_equal "$(ls -A output)" good
    assert_equal "$(<output/good)" good
}

make_good_file() {
    mkdir output
    echo good >output/good
}

test_the_name_of_the_output_picks_the_format() {
    trace service
    local pair
    for pair in html:page.HTML pprof:heap.pb.gz pprof:heap.pprof folded:a.folded perfetto:a.json; do
        memgc export -o "${pair#*:}" service.ctf
        memgc export --format "${pair%:*}" service.ctf | cmp - "${pair#*:}"
    done
    memgc export --format folded -o a.json service.ctf
    cmp a.json a.folded
}

test_bad_usage_is_named_and_writes_nothing() {
    trace service
    assert_status 2 memgc export -o a.txt service.ctf
    assert_match 'name a format' err
    assert_status 2 memgc export --format svg -o a.txt service.ctf
    assert_match 'svg' err
    assert_status 2 memgc export --format html -o a.txt
    assert_match 'trace file' err
    assert_status 2 memgc export --format perfetto --focus serve -o a.txt service.ctf
    assert_match 'neither --by nor filters' err
    assert_status 2 memgc export --format folded --by cpu --type x -o a.txt service.ctf
    assert_match 'not to CPU samples' err
    [[ ! -e a.txt ]]
}

test_a_trace_is_never_replaced_by_its_export() {
    trace service
    cp service.ctf copy.ctf
    ln -s service.ctf link
    assert_status 2 memgc export --format html -o link service.ctf
    assert_status 2 memgc export --format html -o service.ctf - <./link
    assert_status 2 memgc export --format html -o service.ctf copy.ctf
    cmp service.ctf copy.ctf
}

test_standard_output_is_appended_to_under_any_name() {
    trace service
    echo kept >log
    memgc export --format folded -o /dev/stdout service.ctf >>log
    assert_equal "$(<log)" "$(echo kept && memgc export --format folded service.ctf)"
}

test_a_trace_may_come_from_a_pipe() {
    trace service
    local format
    for format in "${FORMATS[@]}"; do
        memgc export --format "$format" -o expected service.ctf
        # The page names its input, for the commands that it gives.
        [[ $format != html ]] || sed -i 's/"paths":\["service.ctf"\]/"paths":["-"]/' expected
        "$BUILDDIR/tests/export/write-trace" service | memgc export --format "$format" - |
            cmp - expected
    done
}

test_a_bad_trace_leaves_the_old_file() {
    make_good_file
    trace service
    echo 'not a trace' >text.ctf
    cp service.ctf damaged.ctf
    damage damaged.ctf
    local format
    for format in "${FORMATS[@]}"; do
        assert_status 1 memgc export --format "$format" -o output/good text.ctf
        assert_status 1 memgc export --format "$format" -o output/new missing.ctf
        assert_match 'missing.ctf' err
        assert_status 1 memgc export --format "$format" -o output/good service.ctf missing.ctf
        assert_status 1 memgc export --format "$format" -o output/good damaged.ctf
        assert_match 'good is left as it was' err
    done
    assert_only_the_good_file_is_left
}

test_what_precedes_damage_goes_to_a_new_file() {
    trace service
    damage service.ctf
    assert_status 1 memgc export -o new.folded service.ctf
    assert_match '^main;load_config 800000$' new.folded
}

test_a_cut_trace_is_exported_with_a_warning() {
    trace service
    head -c -100 service.ctf >cut.ctf
    local format
    for format in "${FORMATS[@]}"; do
        assert_status 0 memgc export --format "$format" cut.ctf
        assert_match 'warning' err
        [[ -s out ]]
    done
}

test_a_failed_write_leaves_the_old_file() {
    make_good_file
    trace sprawl 2000
    local format
    for format in "${FORMATS[@]}"; do
        (
            trap '' XFSZ
            ulimit -f 4
            assert_status 1 memgc export --format "$format" -o output/good sprawl.ctf
            assert_match 'cannot write .*good: File too large' err
        )
    done
    assert_only_the_good_file_is_left
}

test_a_killed_export_leaves_the_old_file() {
    make_good_file
    mkfifo slow.ctf
    memgc export --format html -o output/good slow.ctf &
    exec 3>slow.ctf # returns once the export, with its output open, has begun to read
    kill $!
    wait $! || assert_equal $? 143
    assert_only_the_good_file_is_left
}

test_a_closed_pipe_ends_it_quietly() {
    trace sprawl 5000
    memgc export --format folded sprawl.ctf 2>err | head -n 1 >first
    [[ -s first && ! -s err ]]
}

test_it_says_when_there_are_no_cpu_samples() {
    trace deep
    assert_status 0 memgc export --format pprof --by cpu deep.ctf
    assert_match 'no CPU samples' err
}

test_the_page_refers_to_no_other_file() {
    trace service
    memgc export -o page.html service.ctf
    assert_match '^</html>$' page.html
    grep -vxF '<link rel="icon" href="data:,">' page.html >rest.html
    assert_no_match ' (src|href)=|^import |url\(|@DATA@' rest.html
}

run_tests
