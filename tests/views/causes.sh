#!/bin/bash
# memgc pauses, why and diff, on traces whose truth is known.
# shellcheck source=tests/views/support.sh
source "$(dirname "$0")/support.sh"

test_pauses_are_counted_and_ranked_by_kind() {
    awk 'BEGIN { print "info 1"
                 for (i = 1; i <= 100; i++) {
                     print "at", i * 1000
                     print "pause minor", i * 1000000 - 200000, (i * 37 % 100 + 1) * 1000, 0, "full"
                 }
                 print "at 200000\npause major 150000000 44950000 0 requested" }' | compose t
    assert_equal "$(query '.kinds.minor | [.count, .total_ns, .p50_ns, .p90_ns, .p99_ns, .max_ns]' pauses t)" \
        '[100,5050000,50000,90000,99000,100000]'
    assert_equal "$(query '[.kinds[].longest | map(.duration_ns)]' pauses -n 3 t)" \
        '[[100000,99000,98000],[],[44950000]]'
    assert_equal "$(query '[.pauses, .paused_share]' pauses t)" '[101,0.25]'
    memgc pauses t >out
    assert_match '^minor +100 +5.05 ms +2.5% +50.0 us +90.0 us +99.0 us +100 us$' out
    assert_match '^ +45.0 ms +150 ms +0 B +requested$' out
}

test_pauses_that_overlap_count_once_in_the_share_of_time() {
    compose t <<<$'info 1\nat 10\npause minor 1000 4000 0 a\npause minor 2000 4000 0 b'
    assert_equal "$(query '[.paused_ns, .paused_share]' pauses t)" '[5000,0.5]'
}

test_a_pause_is_blamed_on_the_blocks_that_were_promoted_in_it() {
    compose t <<'END'
        info 1
        major 999 1000 cache
        minor 29 30 steady
        promote 1
        pause minor 0 100 30 full
        minor 9 10 steady
        minor 19 20 spike
        minor 99 100 brief
        promote 2
        promote 3
        free 4
        pause minor 1000 900 30 full
END
    assert_equal "$(query '[.kinds.minor.longest[] | [.sites[] | .function, .bytes]]' pauses t)" \
        '[["spike",160,"steady",80],["steady",240]]'
    assert_equal "$(query '[.sites[] | .function, .bytes]' pauses t)" '["steady",320,"spike",160]'
    memgc pauses t >out
    assert_match '66.7% +spike' out
    assert_no_match 'cache|brief' out
}

test_pauses_says_that_memtrace_records_none() {
    assert_status 0 memgc pauses "$SRCDIR/tests/trace/data/words-v1.ctf"
    assert_match 'memtrace does not record them' out
    assert_match 'Promoted in all pauses' out
}

two_heaps() {
    compose "$1" <<'END'
        info 1
        major 9 10 session
        major 19 20 session
        major 4 5 session
        major 29 30 page
        major 99 100 dropped
        major 1 2 other_heap
        snapshot 1
        path 0 root "old"
        path 4 root "old"
        done 1
        snapshot 2
        path 5 root "second"
        done 2
        snapshot 1
        path 0 root "sessions" → entry.next ×412
        path 1 root "sessions" → entry.next ×412
        path 2 root "current"
        path 3 root "cache"
        path 4
        done 1
        free 0
        free 1
        snapshot 2
        path 5 root "unfinished"
END
}

test_why_merges_equal_paths_of_each_heaps_last_whole_snapshot() {
    two_heaps t
    assert_equal "$(query '[.sites[] | [.function, .bytes, (.paths[] | .path, .bytes)]]' why t)" \
        "$(jq -c . <<<'[["session", 280, "root \"sessions\" → entry.next ×412", 240, "root \"current\"", 40],
            ["page", 240, "root \"cache\"", 240], ["other_heap", 16, "root \"second\"", 16]]')"
    cp t u
    assert_equal "$(query '[.total_bytes, .unreachable_bytes, .heaps]' why t u)" '[1072,1600,4]'
    assert_equal "$(query '[.sites[].function]' why --focus page t)" '["page"]'
    memgc why --paths 1 t >out
    assert_match '^ +240 B  root "sessions" → entry.next ×412$' out
    assert_match '^ +40 B  by 1 more' out
}

test_why_does_not_advise_a_snapshot_that_cannot_be_taken() {
    memgc record --paths -o killed -- sh -c 'kill -KILL $$' || true
    assert_status 1 memgc why --max-lost 0 killed
    assert_match 'A signal ended the program' err
    assert_no_match 'record --paths' err
    memgc record --paths --rate 1e-9 -o abrupt -- sh -c :
    assert_status 1 memgc why --max-lost 0 abrupt
    assert_match 'before the program called exit' err
    assert_no_match 'record --paths' err
}

test_why_explains_itself_when_there_is_nothing_to_ask_or_to_show() {
    compose t <<<$'info 1\nmalloc 1 1 f'
    assert_status 0 memgc why --refresh t
    assert_match 'is not being recorded' err
    assert_match 'no root paths' err
    assert_status 2 memgc why --min-lifetime 1s t
}

# Of the blocks that the snapshot finds no path to, one is freed after all.
lost_and_held() {
    compose "$1" <<'END'
        info 1
        malloc 10 10 mixed
        malloc 20 20 mixed
        malloc 100 100 loses
        malloc 50 50 hides
        major 4 5 collected
        major 2 3 collected
        snapshot 7
        path 4 root "inner"
        snapshot 1001
        path 0 global table
        path 1
        path 2
        path 3
        done 1001
        path 5
        done 7
        free 3
END
}

test_a_lost_block_is_a_certain_leak_and_stays_live() {
    lost_and_held t
    assert_equal "$(query '[.sites[] | [.function, .bytes, .lost_bytes, .unreachable_bytes]]' why t)" \
        '[["loses",0,800,800],["mixed",80,160,160],["collected",40,0,24]]'
    assert_equal "$(query '[.total_bytes, .lost_bytes, .unreachable_bytes]' why t)" '[120,960,984]'
    assert_equal "$(query '[.sites[].bytes], [.lost[] | .function, .bytes]' report --by live t | xargs)" \
        '[800,240,40] [loses,800,mixed,160]'
    memgc why t >out
    assert_match '^Lost +at least 960 B' out
    assert_match '^ +160 B  lost' out
    memgc report --by live t >out
    assert_match '^Certain leaks' out
}

test_a_leak_suspect_says_how_much_is_held_and_how_much_lost() {
    local i
    {
        echo 'info 1'
        for ((i = 0; i < 100; i++)); do printf 'at %d\nmalloc 10 10 grows\n' $((i * 100000)); done
        echo 'snapshot 1001'
        for ((i = 0; i < 100; i++)); do echo "path $i$( ((i % 4)) || echo ' global g')"; done
        echo 'done 1001'
    } | compose t
    assert_equal "$(query '.leak_suspects[] | [.held_bytes, .lost_bytes]' report --by live t)" '[2000,6000]'
    memgc report --by live t >out
    assert_match '7.81 KiB +1.95 KiB +5.86 KiB  grows' out
    assert_match ' held by global g$' out
    assert_equal "$(query '.leak_suspects[].holder' report t)" '"global g"'
}

test_max_lost_fails_a_job_and_never_passes_without_evidence() {
    lost_and_held t
    assert_status 0 memgc why --max-lost 960 t
    assert_status 3 memgc why --max-lost 959 --json t
    assert_status 0 memgc why --max-lost 200 --ignore loses t
    assert_status 2 memgc why --max-lost much t
    compose unsearched <<<$'info 1\nmalloc 10 10 f'
    assert_status 1 memgc why --max-lost 1M unsearched
    assert_status 1 memgc why --max-lost 1000 t unsearched
    assert_status 0 memgc why --max-lost 1M t unsearched
    compose noisy <<<$'info 1e-4\nmalloc 2 1 f\nsnapshot 1001\npath 0\ndone 1001'
    assert_status 0 memgc why --max-lost 40K noisy
    assert_status 3 memgc why --max-lost 0 noisy
}

test_why_tells_of_a_refusal_until_a_snapshot_follows() {
    local refused=$'info 1\nmalloc 1 1 f\nfact paths.refused 1001 odd'
    compose t <<<"$refused"
    assert_status 1 memgc why --json t
    assert_match 'malloc heap .* gave no snapshot: odd' err
    assert_equal "$(jq -c '.refusals[] | [.heap, .reason]' out)" '["malloc","odd"]'
    compose t <<<"$refused"$'\nsnapshot 1001\npath 0 global g\ndone 1001'
    assert_status 0 memgc why --max-lost 0 t
    assert_equal "$(<err)" ''
}

test_a_hop_without_a_type_is_named_for_the_site_that_its_samples_agree_on() {
    compose t <<'END'
        info 1
        malloc 6 6 log_in
        malloc 500 500 sibling
        malloc 900 900 fill
        malloc 2 2 one
        malloc 2 2 other
        malloc 800 800 fill
        snapshot 1001
        path 0 global g → [56 B]+0 ×9
        path 1 global g → [56 B]+0 ×9
        path 2 global g → [56 B]+0 ×9 → [56 B]+8
        path 3 global h
        path 4 global h
        path 5 global h → [24 B]+8
        done 1001
END
    assert_equal "$(query '[.sites[0].paths[].path]' why t)" \
        '["global g → [56 B from log_in]+0 ×9 → [56 B from log_in]+8","global h → [24 B]+8"]'
}

two_builds() {
    compose old <<'END'
        info 1e-4
        malloc 1 1000 grows:10
        malloc 1 1000 wobbles
        malloc 1 400 shrinks
        malloc 1 100 same
END
    compose new <<'END'
        info 2e-4
        malloc 1 3000 grows:12
        malloc 1 2060 wobbles
        malloc 1 200 shrinks
        malloc 1 200 same
        malloc 1 40 added
END
}

test_diff_marks_changes_within_the_noise() {
    two_builds
    assert_equal "$(query '[.sites[] | [.function, .change_bytes, .significant]]' diff old new)" \
        '[["grows",40000000,true],["shrinks",-24000000,true],["added",1600000,true],["wobbles",2400000,false]]'
    memgc diff old new >out
    assert_match '\+38.1 MiB +\+50% .* grew +grows' out
    assert_match ' -22.9 MiB +-75% .* shrank +shrinks' out
    assert_match ' new .* grew +added' out
    assert_match ' noise +wobbles' out
    assert_equal "$(query '[.total.change_bytes, .sites]' diff old old)" '[0,[]]'
}

test_diff_keeps_the_two_sides_apart_in_every_measure() {
    compose old <<<$'info 1\nmalloc 5 5 f\nmalloc 2 2 f\nfree 0\ncpu 70 f'
    compose new <<<$'info 1\nmalloc 3 3 f\nfree 0\nmalloc 1 1 f\ncpu 20 f'
    assert_equal "$(query '.total | [.old_bytes, .new_bytes]' diff --by peak old new)" '[56,24]'
    assert_equal "$(query '.total | [.old_bytes, .new_bytes]' diff --by live old new)" '[16,8]'
    assert_equal "$(query '.total | [.old_ns, .new_ns]' diff --by cpu old new)" '[70,20]'
}

test_a_threshold_fails_only_on_growth_beyond_it_and_beyond_the_noise() {
    two_builds
    assert_status 3 memgc diff --threshold 9% old new
    assert_match 'grew by 19.1 MiB, which is over the threshold of 9%' err
    assert_status 3 memgc diff --threshold 19M old new
    assert_status 0 memgc diff --threshold 11% old new
    assert_status 0 memgc diff --threshold 20MiB old new
    assert_status 0 memgc diff --threshold 0 new old
    assert_status 0 memgc diff --threshold 0 --focus wobbles old new
    assert_status 2 memgc diff --threshold 5 old new
    assert_status 1 memgc diff --threshold 5% old absent
    assert_equal "$(<out)" ''
}

test_no_samples_at_a_low_rate_are_not_an_exact_zero() {
    compose old <<<'info 1e-4'
    compose new <<<$'info 1\nmalloc 3000 3000 f'
    assert_status 0 memgc diff --threshold 5% old new
    assert_match ' noise +f' out
}

test_a_threshold_on_nothing_fails() {
    two_builds
    assert_status 1 memgc diff --threshold 5% --focus renamed old new
    assert_match 'no samples to compare with the threshold' err
    assert_status 1 memgc diff --threshold 5% --by cpu old new
    assert_status 0 memgc diff --focus renamed old new
    assert_match 'new has no allocation samples that pass the filters' err
}

test_a_threshold_on_part_of_a_run_does_not_pass() {
    compose whole <<<$'info 1\nmalloc 5 5 f'
    compose long <<<$'info 1\nmalloc 5 5 f\nflush\nmalloc 50 50 f'
    head -c -10 long >short
    assert_status 1 memgc diff --threshold 5% whole short
    assert_match 'since a trace is cut short' err
    assert_status 1 memgc diff --threshold 5% short whole
    assert_status 0 memgc diff whole short
    compose lossy <<<$'info 1\nmalloc 5 5 f\ndrops 9 0 0'
    assert_status 1 memgc diff --threshold 5% whole lossy
    compose recent <<<$'info 1\nat 9\nwindow\nmalloc 5 5 f'
    assert_status 1 memgc diff --threshold 5% whole recent
    assert_status 0 memgc diff --threshold 5% --by live whole recent
}

test_diff_adds_up_the_processes_of_each_side() {
    local name
    for name in old new; do
        compose "$name" <<<'info 1'
    done
    for name in old.7 new.8 new.8.2; do
        compose "$name" <<<$'info 1\nmalloc 5 5 f'
    done
    assert_equal "$(query '.total | [.old_bytes, .new_bytes]' diff old new)" '[40,80]'
    assert_status 3 memgc diff --threshold 5% old new
}

test_a_process_with_no_collector_does_not_dilute_the_share_of_pauses() {
    compose shell <<<$'info 1\nat 1000'
    compose program <<<$'info 1\nat 1000\npause minor 0 250000 0 full'
    assert_equal "$(query '[.duration_ns, .paused_share]' pauses shell program)" '[1000000,0.25]'
}

run_tests
