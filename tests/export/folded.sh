#!/bin/bash
# memgc export --format folded.
# shellcheck source=tests/export/traces.sh
. "$(dirname "$0")/traces.sh"

folded() {
    memgc export --format folded "$@"
}

total() {
    awk '{ sum += $NF } END { printf "%.0f\n", sum }'
}

test_each_stack_is_a_line_from_the_outermost_frame() {
    trace service
    folded service.ctf | sort >actual
    diff - actual <<'END'
main;build_index 3200000
main;load_config 800000
main;serve;parse_request 8000000
main;serve;remember 2000000
END
}

test_by_and_filters_choose_what_is_weighed() {
    trace service
    assert_equal "$(folded --by promoted service.ctf)" 'main;serve;remember 2000000'
    assert_equal "$(folded --by cpu service.ctf)" 'main;serve;parse_request 1000000000'
    assert_equal "$(folded --by live --focus serve service.ctf)" 'main;serve;remember 2000000'
}

test_totals_are_those_of_the_report() {
    need jq
    trace service
    trace sprawl 5000
    local by
    for by in allocated live peak promoted; do
        assert_equal "$(folded --by $by service.ctf sprawl.ctf | total)" \
            "$(reported_bytes --by $by service.ctf sprawl.ctf)"
    done
}

test_a_memtrace_file_gives_each_chain_of_functions_once() {
    need jq
    local file=$SRCDIR/tests/trace/data/three-domains-v3.ctf
    folded "$file" >lines
    assert_equal "$(total <lines)" "$(reported_bytes "$file")"
    assert_equal "$(sed 's/ [0-9]*$//' lines | sort | uniq -d)" ''
}

test_hostile_names_stay_one_frame_on_one_line() {
    trace hostile
    folded hostile.ctf | sort >actual
    sort <<'END' | diff - actual
<unknown> 8000
main;</script><script>alert(1)</script> 8000
main;<!--<script> 8000
main;semi\x3bcolon 8000
main;new\x0aline 99 8000
main;\x1b[31mred 8000
main;bad\xff\xc0utf8 8000
main;quote"back\slash 8000
main;@DATA@ %s café 8000
main;<unknown> 8000
END
}

test_a_stack_of_20025_frames_is_whole() {
    trace deep
    assert_equal "$(folded deep.ctf | awk -F';' '{ print NF, $1, $NF }')" '20025 even bottom 8000'
}

test_an_empty_trace_gives_no_lines() {
    trace empty
    assert_status 0 folded empty.ctf
    [[ ! -s out ]]
}

test_a_cap_merges_the_smallest_stacks_into_their_sites() {
    trace service
    memgc export --format folded service.ctf | sort >whole
    assert_equal "$(memgc export --format folded --max-stacks 4 service.ctf | sort)" "$(<whole)"
    assert_equal "$(memgc export --format folded --max-stacks 3 service.ctf | sort)" \
        "$(printf '%s\n' '<merged> 2800000' '<merged>;build_index 3200000' \
            'main;serve;parse_request 8000000')"

    trace sprawl 10000
    memgc export --format folded --max-size 100K sprawl.ctf >capped
    assert_between "$(wc -c <capped)" 50000 102400
    assert_equal "$(awk '{ sum += $NF } END { print sum }' capped)" 80000000
    assert_status 2 memgc export --max-stacks 3 -o page.html service.ctf
    assert_status 2 memgc export --format folded --max-size 1K service.ctf
}

run_tests
