#!/bin/bash
# Several processes on one clock, in traces whose truth is known.
# shellcheck source=tests/views/support.sh
source "$(dirname "$0")/support.sh"

# process FILE PID START-MS LENGTH-MS SAMPLES: a process of run 1 that holds one block to its end.
process() {
    compose "$1" <<END
        info 1 $((1000000000 + $3 * 1000)) $2
        fact run 1
        at 1000
        malloc $5 $5 in_$1
        at $(($4 * 1000))
END
}

# A parent of 10 s, two children one after the other, and a third that stays to the end.
family() {
    process parent 10 0 10000 100
    process first 11 1000 2000 1000
    process second 12 4000 2000 2000
    process worker 13 7000 2990 400
}

everyone=(second worker parent first)

test_the_first_file_stands_for_its_run_and_each_process_counts_once() {
    process run 10 0 10000 100
    process run.11 11 1000 2000 20
    process run.11.2 11 3000 2000 3
    compose run.9 <<<$'info 1 2000000000 9\nfact run 2\nmalloc 7 7 stale'
    touch -d 1970-01-01 run.8
    ln -s run link
    local all='in_run=100 in_run.11=20 in_run.11.2=3'
    assert_equal "$(functions run 2>err)$(<err)" "$all"
    assert_equal "$(functions run* 2>err)" "$all"
    assert_match 'left out 2 of run' err
    assert_equal "$(functions run.11 ./run link run)" "$all"
    assert_equal "$(functions --process 10 run)" 'in_run=100'
    assert_equal "$(functions run.11)" 'in_run.11=20'
    assert_equal "$(query .other_traces info run)" '["run.11","run.11.2"]'
    assert_equal "$(memgc export --format folded run | wc -l)" 3
}

test_a_run_stays_whole_when_its_files_are_compressed() {
    built_with HAVE_ZLIB || skip "built without zlib"
    process run 10 0 10000 100
    process run.11 11 1000 2000 20
    process run.12 12 3000 2000 3
    local all='in_run=100 in_run.11=20 in_run.12=3'
    gzip --keep run run.11
    gzip run.12
    assert_equal "$(functions run)" "$all"
    assert_equal "$(functions run.gz)" "$all"
    assert_equal "$(functions run*)" "$all"
    rm run run.11
    assert_equal "$(functions run.gz)" "$all"
    assert_equal "$(functions run.11.gz)" 'in_run.11=20'
}

test_traces_that_name_no_run_are_told_apart_by_age() {
    compose run <<<$'info 1 2000 10\nmalloc 3 3 first'
    compose run.11 <<<$'info 1 3000 11\nmalloc 2 2 child'
    compose run.12 <<<$'info 1 1000 12\nmalloc 1 1 stale'
    assert_equal "$(functions run)" 'first=3 child=2'
}

test_live_bytes_keep_ended_processes_and_say_so() {
    family
    assert_equal "$(query '.summary | [.live_bytes, .ended_live_bytes]' report "${everyone[@]}")" \
        '[28000,24000]'
    assert_match '^Live at end .* 23\.4 KiB was in 2 processes that had ended' \
        <(memgc report "${everyone[@]}")
}

test_processes_can_be_listed_and_picked() {
    family
    assert_equal "$(query '[.sites[] | [.pid, .running]]' report --group process "${everyone[@]}")" \
        '[[12,false],[11,false],[13,true],[10,true]]'
    assert_equal "$(functions --running "${everyone[@]}")" 'in_worker=400 in_parent=100'
    assert_equal "$(functions --process 11 --process 13 "${everyone[@]}")" \
        'in_first=1000 in_worker=400'
    assert_equal "$(functions --process 11 first)" 'in_first=1000'
    assert_status 1 memgc report --process 99 "${everyone[@]}"
    assert_match 'no trace is of such a process' err
    assert_status 2 memgc report --process first first
}

# The blocks of the two children are never live together, but they are too brief for a chart.
test_top_has_the_peak_of_the_report() {
    process run 10 0 10000 100
    local child
    for child in 1 2; do
        compose "run.1$child" <<END
            info 1 1001000000 1$child
            fact run 1
            at $((child * 100))
            malloc 1024 1024 brief
            at $((child * 100 + 50))
            free 0
            at 5000000
END
    done
    assert_match '^Peak +8\.78 KiB in all' <(memgc report run*)
    assert_match 'peak 8\.78 KiB' <(memgc top run)
    assert_match 'peak 800 B' <(memgc top --running run)
    assert_match 'peak 8\.00 KiB' <(memgc top --process 11 run)
}

test_neither_view_has_a_peak_below_what_is_live() {
    { echo 'info 1e-4' && printf 'at %d\nmalloc 1 1 f\n' {1..100}; } | compose t
    assert_match '^Peak +7\.63 MiB' <(memgc report t)
    assert_match 'peak 7\.63 MiB' <(memgc top t)
}

test_lost_blocks_count_toward_the_peak_of_a_run() {
    compose run <<<$'info 1 1000000000 10\nfact run 1\nmalloc 1024 1024 lost
        snapshot 1001\npath 0\ndone 1001\nat 9000000'
    process run.11 11 1000 2000 128
    assert_match '^Peak +9\.00 KiB in all' <(memgc report run*)
    assert_match 'peak 9\.00 KiB' <(memgc top run)
}

test_a_program_that_was_replaced_is_not_running() {
    process shell 10 0 5 100
    process program 10 5 5 200
    assert_equal "$(functions --running shell program)" 'in_program=200'
}

test_each_run_has_an_end_of_its_own() {
    family
    compose later <<<$'info 1 1010000100 20\nfact run 2\nmalloc 7 7 in_later\nat 9000000'
    assert_equal "$(functions --running later "${everyone[@]}")" \
        'in_worker=400 in_parent=100 in_later=7'
}

test_times_count_from_the_start_of_the_run() {
    family
    assert_equal "$(functions --from 3s --to 5s "${everyone[@]}")" 'in_second=2000'
    assert_equal "$(functions --live-at 5s "${everyone[@]}")" 'in_second=2000 in_parent=100'
}

test_the_peak_is_of_those_that_lived_together() {
    family
    assert_equal "$(functions --by peak "${everyone[@]}")" 'in_second=2000 in_parent=100'
    assert_match '^Peak .* together, at 4\.00 s' <(memgc report "${everyone[@]}")
    assert_equal "$(functions --by peak --running "${everyone[@]}")" 'in_worker=400 in_parent=100'
    assert_equal "$(functions --by peak --process 11 "${everyone[@]}")" 'in_first=1000'
    assert_match '^Peak .* each process at its own' <(memgc report parent <(cat first))
}

test_a_spike_within_one_microsecond_is_found() {
    process steady 10 0 10000 100
    compose spiky <<<$'info 1 1000000000 11\nat 5000\nmalloc 50 50 spike\nfree 0\nmalloc 9 9 rest'
    assert_equal "$(functions --by peak spiky steady)" 'in_steady=100 spike=50'
}

# page_count MS RESIDENT SHARE: the lines for a round that finds only a heap.
page_count() {
    printf '%s\n' "fact resident.heap $2" "fact share.heap $3" \
        "fact census $((1000000000 + $1 * 1000))"
}

test_shared_pages_count_once_and_ended_processes_not_at_all() {
    # Each round shows the child's share before the parent's has fallen.
    compose parent <<END
        info 1 1000000000 10
        fact census 0
        usage 9000 0 0 0 0 0
        at 2500000
        $(page_count 2000 9000 4500)
        at 4500000
        $(page_count 4000 9000 9000)
        at 9000000
END
    compose child <<END
        info 1 1001000000 11
        fact census 0
        usage 9000 0 0 0 0 0
        at 1000000
        $(page_count 2000 9000 4500)
        at 1500000
        usage 9700 0 0 0 0 0
        at 2000000
END
    assert_equal "$(query '.rss | [.peak.rss_bytes, .end.rss_bytes]' report child parent)" \
        '[9700,9000]'
    memgc export -o page.html child parent
    assert_equal "$(grep -o '"rss":.[0-9,]*' page.html | tr -c '0-9\n' '\n' | sort -n | tail -n 1)" 9700
}

test_the_timeline_drops_a_process_when_it_ends() {
    family
    memgc export -o page.html "${everyone[@]}"
    assert_equal "$(grep -o '^"live":.[0-9][0-9,]*' page.html | tr -cs 0-9 '\n' | uniq | xargs)" \
        '800 8800 800 16800 800 4000 800'
    memgc export --format perfetto -o events.json "${everyone[@]}"
    assert_equal "$(jq -c '[.traceEvents[] | select(.pid == 11 and .name == "live").args.bytes]' \
        events.json)" '[8000,0]'
}

test_memory_that_no_allocator_accounts_for_is_named() {
    compose t <<END
        info 0.0001 1000000000
        fact resident.stacks 1000000
        fact resident.data 2000000
        fact resident.mappings 90000000
        fact census 1000000001
        usage 93000000 0 0 0 0 0
END
    assert_equal "$(query '.rss.end | [.stack_bytes, .data_bytes, .anonymous_bytes]' report t)" \
        '[1000000,2000000,90000000]'
    assert_status 0 memgc report t
    assert_match 'allocator that memgc cannot see' out
    assert_no_match 'higher --rate' out
}

# after_a_burst KIND: 80 MB in such pages are freed, and the allocator is not asked again.
after_a_burst() {
    compose t <<END
        info 1 1000000000
        fact census 0
        malloc 10000000 10000000 f
        usage 80000000 0 0 0 80001000 1000
        fact asked 1000
        at 3000000
        free 0
        fact resident.$1 80000000
        fact census 1003000000
END
    query '.rss.end | [.free_bytes, .stale_reading_ns, .unexplained_bytes]' report t
}

test_a_stale_reading_is_replaced_or_else_dated_and_left_out() {
    assert_equal "$(after_a_burst heap)" '[80000000,null,0]'
    assert_equal "$(after_a_burst mappings)" '[null,3000000000,80000000]'
    assert_match 'reading was 3.00 s old' <(memgc report t)
}

run_tests
