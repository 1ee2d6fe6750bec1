#!/bin/bash
# How a report shows leak suspects. tests/analysis/leaks.c tests who is one.
# shellcheck source=tests/views/support.sh
source "$(dirname "$0")/support.sh"

# A sample of 80,000 bytes every 100 ms, for ten seconds.
leak() {
    echo 'info 1e-4'
    printf 'at %d\nmalloc 1 1 leak\n' {0..9900000..100000}
}

test_a_suspect_is_shown_with_its_growth() {
    leak | compose t
    assert_equal "$(query '[.leak_suspects[].function]' report t)" '["leak"]'
    assert_between "$(jq '.leak_suspects[0].growth_bytes_per_second' json)" 760000 840000
    assert_match '^ +7[0-9]{2} KiB/s ±[0-9]+% +7.63 MiB +leak ' <(memgc report t)
}

test_a_leak_that_began_late_has_its_present_rate() {
    { echo 'info 1e-4' && printf 'at %d\nmalloc 1 1 leak\n' {5000000..9950000..50000}; } | compose t
    assert_between "$(query '.leak_suspects[0].growth_bytes_per_second' report t)" 1.5e6 1.7e6
    leak | compose t
    assert_between "$(query '.leak_suspects[0].growth_bytes_per_second' report --from 5s t)" 7.4e5 8.6e5
}

test_the_rate_of_a_leak_leaves_out_a_short_wait_at_either_end() {
    {
        printf '%s\n' 'info 1e-4'
        seq -f $'at %.0f\nmalloc 1 1 leak' 3200000 10000 8800000
        seq -f $'at %.0f\nmalloc 1 1 other' 8810000 10000 9990000
    } | compose t
    assert_between "$(query '.leak_suspects[0].growth_bytes_per_second' report t)" 7.4e6 8.4e6
}

test_growth_that_was_tidied_up_is_no_suspect() {
    { leak && echo 'at 12000000' && printf 'free %d\n' {0..99}; } | compose t
    assert_equal "$(query '[.leak_verdict, .leak_suspects, .other_growth[].reason]' report t)" \
        '["none",[],"tidied"]'
    memgc report t >out
    assert_match 'freed while the program still ran' out
    assert_no_match '/s.* leak ' out
}

test_none_found_differs_from_too_little_data() {
    compose plenty <<<$'info 1e-4\nmalloc 1000000 100 table\nat 1000000'
    compose scant <<<$'info 1e-4\nmalloc 10000 1 table\nat 1000000'
    assert_match '^Verdict +no leak found; one of less than 2.29 MiB' <(memgc report plenty)
    assert_match '^Verdict +cannot tell: the program allocated too little' <(memgc report scant)
    assert_equal "$(query .leak_verdict report scant)" '"too_little_data"'
}

test_the_first_lines_name_the_suspect_its_process_its_callers_and_a_command() {
    {
        printf '%s\n' 'info 1e-4 0 77' 'fact allocator 1 malloc'
        for ((i = 0; i < 100; i++)); do
            printf 'at %d\nusage %d 0 0 0 0 0\n' $((i * 100000)) $((1000000 + i * 240000))
            printf 'malloc 1 1 start,main:3,%s,leak\n' serve:7 serve:7 rare:9
        done
    } | compose 'a trace'
    memgc report 'a trace' >out
    head -n 10 out >opening
    assert_match '^Verdict +1 leak suspect$' opening
    assert_match '^Memory +RSS grew by 17.* suspects explain 1[67]' opening
    assert_match 'in process 77, called from serve .app.c:7. ← main .app.c:3. ← start' opening
    assert_match '^Next +memgc record --paths -- COMMAND$' opening
    assert_equal "$(query '.leak_suspects[0] | [.processes, [.callers[].function]]' report 'a trace')" \
        '[[77],["serve","main","start"]]'
}

test_a_filter_that_hides_the_leak_is_given_as_the_reason() {
    local i bytes
    for ((i = 0; i < 100; i++)); do
        bytes=$((400000 * (i + 1)))
        printf '%s\n' "at $((i * 100000))" 'malloc 500 5 leak' 'malloc 1 1 busy' "free $((2 * i + 1))" \
            "usage $bytes 0 0 0 $bytes 0"
    done | cat <(echo 'info 1e-4') - | compose t
    assert_equal "$(query '.verdict | [.text, .next]' report --focus busy t)" \
        '["cannot tell: the filters leave out too much of the run","memgc report FILE"]'
    { leak && echo 'malloc 1000000 100 table'; } | compose small
    assert_match '^Verdict +no leak found in what passes the filters' <(memgc report --focus table small)
}

test_paths_are_not_advised_where_they_cannot_be_had() {
    local fact
    for fact in 'paths.refused 1001 it is too large' 'allocator 3 ocaml' 'interpreter 1 python' \
        'paths.at_exit 1' 'signal 15'; do
        { leak && echo 'fact allocator 1 malloc' && echo "fact $fact"; } | compose t
        assert_equal "$(query .verdict.next report t)" '"memgc report --by live --tree callers FILE"'
    done
}

test_what_an_exit_frees_is_still_a_leak() {
    local ending
    for ending in 'exit 0' 'ended 0'; do
        {
            leak && echo 'at 10500000' && printf 'free %d\n' {0..49}
            echo 'malloc 1 1 farewell' && printf 'free %d\n' {50..99} && echo "fact $ending"
        } | compose 'a trace'
        assert_equal "$(query '[.leak_suspects[] | .function, .freed_at_exit_bytes]' report 'a trace')" \
            '["leak",8000000]'
        memgc report 'a trace' >out
        assert_match '^Verdict +1 leak suspect; .* freed it as it exited' out
        assert_match "^Next +memgc report --by peak --tree callers 'a trace'" out
    done
}

# growing LINES: ten seconds in which RSS gains 40 MB, and all that is sampled is freed. In LINES, @
# stands for the gain so far.
growing() {
    local i
    echo 'info 1e-4 1000000000'
    for ((i = 0; i <= 100; i++)); do
        printf 'at %d\nmalloc 1 1 busy\nfree %d\n' $((i * 100000)) "$i"
        printf '%s\n' "${1//@/$((4096 + i * 400000))}"
    done
}

test_growth_that_no_site_explains_is_measured_and_placed() {
    local place usage=$'\nfact census 1000000001\nusage @ 0 0 0 0 0'
    local -A lines=(
        [unseen_heap]="fact resident.mappings @$usage"
        [stacks]="fact resident.stacks @$usage"
        [data]="fact resident.data @$usage"
        [mappings]="fact mappings_resident @$usage"
        [files]='usage 4096 0 @ 0 0 0' # shared memory, since a file's pages may only have been read
        [free_space]='usage @ 0 0 0 @ @'
        [unsampled_blocks]=$'fact census 1000000001\nusage @ 0 0 0 @ 0'
    )
    for place in "${!lines[@]}"; do
        growing "${lines[$place]}" | compose t
        assert_equal "$(query '[.leak_verdict, (.verdict.unexplained_in | keys[])]' report t)" \
            "[\"unseen_growth\",\"$place\"]"
        assert_between "$(jq .verdict.unexplained_bytes json)" 29e6 31e6
        assert_between "$(jq .verdict.growth_bytes_per_second json)" 3.9e6 4.1e6
        grep -qw "$place" "$SRCDIR/man/memgc-report.1" || fail "$place is not in the manual"
    done
}

test_an_exit_that_gives_memory_back_does_not_hide_its_growth() {
    { growing 'usage @ 0 0 0 0 0' && printf '%s\n' 'at 10300000' 'usage 4096 0 0 0 0 0' 'fact exit 0'; } |
        compose t
    assert_equal "$(query .leak_verdict report t)" '"unseen_growth"'
}

test_what_an_exit_frees_is_not_taken_for_fragmentation() {
    local i bytes
    {
        echo 'info 1e-4'
        for ((i = 0; i < 100; i++)); do
            bytes=$((400000 * (i + 1)))
            printf '%s\n' "at $((i * 100000))" 'malloc 500 5 leak' "usage $bytes 0 0 0 $bytes 0"
        done
        echo 'at 10200000' && printf 'free %d\n' {0..99}
        printf '%s\n' "usage $bytes 4096 0 0 $bytes $bytes" 'fact exit 0'
    } | compose t
    assert_equal "$(query .leak_verdict report t)" '"suspects"'
    assert_between "$(jq .verdict.unexplained_bytes json)" 0 2e6
}

test_an_all_clear_says_what_level_memory_may_hide() {
    local i
    for ((i = 0; i < 100; i++)); do
        printf '%s\n' "at $((i * 100000))" 'malloc 500 5 cache' 'fact asked 0' \
            'usage 90000000 0 0 0 90000000 0'
    done >events
    cat <(echo 'info 1e-4') events | compose t
    assert_match '^Verdict +cannot tell: some sites grew as others shrank' <(memgc report t)
    cat <(printf '%s\n' 'info 1e-4' 'fact attached 1') events | compose t
    assert_match '^Verdict +no leak found, unless in 2[0-9.]+ MiB of blocks' <(memgc report t)
}

test_a_cache_that_drains_after_an_attach_may_hide_a_leak() {
    local i
    for ((i = 0; i < 100; i++)); do
        printf '%s\n' "at $((i * 100000))" 'malloc 500 5 leak' 'fact asked 0' \
            "usage 90000000 0 0 0 90000000 $((i * 400000))"
    done | cat <(printf '%s\n' 'info 1e-4' 'fact attached 1') - | compose t
    assert_match '^Verdict +cannot tell: some sites grew as others shrank' <(memgc report t)
}

test_memory_files_that_grow_outside_rss_rule_out_an_all_clear() {
    growing $'usage 4096 0 0 0 0 0\nfact memory_files @' | compose t
    assert_equal "$(query '[.leak_verdict, .verdict.next]' report t)" '["too_little_data","lsof -p PID"]'
    assert_match '^Where +2[89].* MiB was written to memfds' <(memgc report t)
    growing $'usage 4096 0 0 0 0 0\nfact memory_files 40000000' | compose level
    assert_equal "$(query .leak_verdict report level)" '"none"'
}

test_an_all_clear_points_to_a_snapshot_for_what_the_warm_up_left() {
    growing 'usage 4096 0 0 0 0 0' >events
    { sed '1a fact allocator 1 malloc' events && echo 'fact exit 0'; } | compose t
    assert_equal "$(query '[.leak_verdict, .verdict.next]' report t)" '["none",null]'
    { sed -e '1a fact allocator 1 malloc\nmalloc 2000000 200 table' -e '/^malloc\|^free/d' events &&
        echo 'fact exit 0'; } | compose t
    assert_equal "$(query '[.leak_verdict, .verdict.next]' report t)" \
        '["none","memgc record --paths -- COMMAND"]'
    assert_match '^Where +15.* MiB of blocks from the warm-up' <(memgc report t)
}

test_garbage_that_awaits_a_sweep_is_not_in_the_rate_of_a_leak() {
    local i swept=0
    for ((i = 0; i < 100; i++)); do
        printf '%s\n' "at $((i * 100000))" 'malloc 500 5 text' 'malloc 500 5 text'
        [[ $i == @(10|25|45|75) ]] || continue
        for (( ; swept < i; swept++)); do echo "free $((2 * swept))"; done
    done | cat <(echo 'info 1e-4') - | compose t
    assert_between "$(query '.leak_suspects[0].growth_bytes_per_second' report t)" 3.7e6 4.3e6
}

test_small_growth_is_in_doubt_if_rss_rose_with_it_and_then_stopped() {
    local i until
    local -A verdicts=([55]=too_little_data [100]=suspects)
    for until in "${!verdicts[@]}"; do
        for ((i = 0; i < 100; i += 2)); do
            printf '%s\n' "at $((i * 100000))" 'malloc 1 1 cache' \
                "usage $((4096 + (i < until ? i : until) * 100000)) 0 0 0 0 0"
        done | cat <(echo 'info 1e-4') - | compose t
        assert_equal "$(query .leak_verdict report t)" "\"${verdicts[$until]}\""
    done
}

test_memory_that_rises_and_falls_has_not_grown() {
    local i
    for ((i = 0; i < 100; i++)); do
        printf 'at %d\nmalloc 1 1 busy\nfree %d\n' $((i * 100000)) "$i"
        echo "usage $((1000000 + i % 20 * 2000000)) 0 0 0 0 0"
    done | cat <(echo 'info 1e-4') - | compose t
    assert_equal "$(query .leak_verdict report t)" '"none"'
    assert_between "$(jq .verdict.growth_bytes json)" 0 2e6
}

test_a_heap_that_is_not_sampled_is_named_and_never_cleared() {
    local facts=$'fact unseen_heap 0 the JVM\'s heap\nfact unseen_heap 0 a linked-in jemalloc'
    { growing 'usage @ 0 0 0 0 0' && echo "$facts"; } | compose grows
    { growing 'usage 4096 0 0 0 0 0' && echo "$facts"; } | compose level
    assert_match "^Where +2[89].* MiB is in the JVM's heap or a linked-in jemalloc" <(memgc report grows)
    assert_match "^Verdict +cannot tell: memgc cannot see into the JVM's" <(memgc report level)
    assert_match "^Pauses +none were recorded, but memgc cannot see into the JVM's" <(memgc pauses level)
    memgc export -o page.html grows
    assert_match '"verdict":"memory grows, and no recorded site explains it"' page.html
}

test_a_process_that_was_not_recorded_rules_out_an_all_clear() {
    { growing 'usage 4096 0 0 0 0 0' && printf 'fact %s\n' 'run 1' 'unrecorded 1'; } | compose t
    assert_equal "$(query .leak_verdict report t)" '"too_little_data"'
    { growing 'usage 4096 0 0 0 0 0' && printf 'fact %s\n' 'run 1' 'unrecorded 1' 'attached 1'; } |
        compose t
    assert_equal "$(query .verdict.next report t)" '"memgc record -- COMMAND"'
}

test_an_idle_program_is_not_told_to_raise_the_rate() {
    local idle=$'info 1e-4 0 77\nusage 4096 0 0 0 0 0\nmalloc 1 1 f\nat 9000000'
    compose t <<<"$idle"
    assert_equal "$(query .verdict.next report t)" '"memgc record -- COMMAND"'
}

test_the_peak_of_rss_has_the_blocks_of_its_moment_and_no_row_is_cut() {
    compose t <<END
        info 1
        malloc 1000 1000 f
        usage 9000 0 0 0 13000 5000
        free 0
        usage 9000 100 0 0 13000 13000
END
    assert_equal "$(query '.rss.peak | [.live_bytes, .free_bytes, .unexplained_bytes]' report t)" \
        '[8000,5000,-4000]'
}

# worker START-US SITE SECONDS
worker() {
    echo "info 1e-4 $1"
    echo 'fact run 7'
    seq -f $'at %.0f\nmalloc 1 1 '"$2" 0 20000 "${3}000000"
}

test_a_parent_that_left_a_daemon_is_not_blamed() {
    worker 1000000 load_config 6 | compose parent
    worker 7000000 handle 4 | compose daemon
    assert_equal "$(query '[.leak_suspects[].function, .other_growth[].reason]' report parent daemon)" \
        '["handle","process_ended"]'
}

test_of_a_runs_processes_only_those_that_last_are_suspects() {
    compose shell <<<$'info 1e-4 1000000\nfact run 7\nat 10000000'
    worker 1000000 server 8 | compose server
    worker 2000000 job 1 | compose first
    worker 10000000 job 1 | compose last
    assert_equal "$(query '[.leak_suspects[].function]' report shell server first last)" '["server"]'
}

test_growth_in_a_brief_process_is_no_all_clear_and_can_be_judged_alone() {
    compose run <<<$'info 1e-4 1000000000 10\nfact run 7\nmalloc 1000000 100 table\nat 60000000'
    growing 'usage @ 0 0 0 0 0' | sed '1s/$/ 11\nfact run 7/' | compose run.11
    assert_equal "$(query '[.leak_verdict, .verdict.next]' report run)" \
        '["too_little_data","memgc report --process 11 FILE"]'
    assert_equal "$(query .leak_verdict report --process 11 run)" '"unseen_growth"'
}

# level START-SECONDS PID [LINES]: a process whose RSS stays at 40 MB until the run ends after 20 s.
# Each second has LINES, in which @ stands for a share that rises from 20 MB by 1 MB a second.
level() {
    local second
    printf '%s\n' "info 1e-4 $((($1 + 1) * 1000000)) $2" 'fact run 7' 'malloc 1000000 100 table'
    for ((second = 0; second <= 20 - $1; second++)); do
        printf '%s\n' "at $((second * 1000000))" "${3:+${3//@/$(((20 + second) * 1000000))}}" \
            "${3:+fact census $((($1 + 1 + second) * 1000000))}" 'usage 40000000 0 0 0 0 0'
    done | grep .
}

test_processes_that_pile_up_are_growth_though_each_is_level() {
    local i
    level 0 10 | compose run
    for i in 1 2 3; do
        level 0 "1$i" | compose "run.1$i"
    done
    assert_equal "$(query .verdict.growth_bytes report run)" 0
    for i in 7 10 13 16; do
        level "$i" "2$i" | compose "run.2$i"
    done
    assert_equal "$(query '[.leak_verdict, (.verdict.unexplained_in | keys[])]' report run)" \
        '["unseen_growth","processes"]'
    assert_between "$(jq .verdict.growth_bytes json)" 120e6 160e6
    assert_match '^Memory +RSS grew by .* after warm-up, at [0-9.]+ MiB/s$' <(memgc report run)
}

test_workers_that_were_slow_to_start_do_not_pile_up() {
    level 0 10 | compose run
    level 11 11 | compose run.11
    level 12 12 | compose run.12
    assert_match '^Verdict +cannot tell: memory grew and then stopped' <(memgc report run)
}

test_pages_that_workers_copy_are_growth_though_each_is_level() {
    local counts=$'fact resident.heap 40000000\nfact share.heap @'
    level 0 10 "$counts" | compose run
    level 0 11 "$counts" | compose run.11
    assert_equal "$(query '[.leak_verdict, (.verdict.unexplained_in | keys[])]' report run)" \
        '["unseen_growth","copied_pages"]'
    assert_between "$(jq .verdict.growth_bytes json)" 26e6 32e6
}

test_a_worker_that_an_attach_reached_late_can_be_a_suspect() {
    compose master <<<$'info 1e-4 1000000\nfact run 7\nfact attached 1\nat 10000000'
    worker 9000000 handle 2 | sed '1a fact attached 1' | compose late
    assert_equal "$(query '[.leak_suspects[].function]' report master late)" '["handle"]'
}

# job SAMPLES: at each of twenty steps, `steady` keeps so many samples, and nine new sites one each.
job() {
    local i
    echo 'info 1e-4'
    for ((i = 0; i < 20; i++)); do
        printf 'at %d\nusage %d 0 0 0 0 0\n' $((i * 500000)) $(((i + 1) * (9 + $1) * 80000))
        printf 'malloc 1 1 pass%s\n' "$i"_{1..9}
        echo "malloc 100 $1 steady"
    done
}

test_a_job_that_grows_at_many_sites_until_it_exits_is_no_leak() {
    { job 2 && echo 'fact exit 0'; } | compose t
    assert_equal "$(query '[.leak_verdict, .leak_suspects, .other_growth[].reason]' report t)" \
        '["too_little_data",[],"job"]'
    assert_match '^Verdict +cannot tell: a short job' <(memgc report t)
    assert_match ' - .* steady ' <(memgc top --by live t)
}

test_a_job_is_not_excused_if_one_site_stands_out_or_it_did_not_finish() {
    { job 9 && echo 'fact exit 0'; } | compose leaks
    { job 2 && echo 'fact signal 9'; } | compose killed
    job 2 | compose running
    local trace
    for trace in leaks killed running; do
        assert_equal "$(query '[.leak_suspects[].function]' report $trace)" '["steady"]'
    done
    assert_match '^Verdict +1 leak suspect; most of the growth is elsewhere' <(memgc report killed)
}

# importing UNTIL-US
importing() {
    local loader='1!load@|usr|lib|python3.11|importlib|util.py:9'
    printf '%s\n' 'info 1e-4' 'fact interpreter 1 python'
    seq -f $'at %.0f\nmalloc 1 1 1!main@app.py:1,'"$loader" 0 100000 "$1"
}

test_imports_are_no_suspect_and_do_not_hide_a_leak_that_follows_them() {
    importing 9900000 | compose imports
    assert_equal "$(query '[.leak_verdict, .other_growth[].reason]' report imports)" \
        '["too_little_data","import"]'
    { importing 6900000 && printf 'at %d\nmalloc 1 1 1!leak@app.py:5\n' {7000000..9900000..100000}; } |
        compose leaks
    assert_equal "$(query '[.leak_suspects[].function]' report leaks)" '["leak"]'
    assert_between "$(jq '.leak_suspects[0].growth_bytes_per_second' json)" 700000 900000
}

test_the_loader_of_an_installed_program_is_no_suspect() {
    importing 9900000 | sed 's/1!main@app.py:1,//' | compose t
    assert_equal "$(query '[.leak_suspects, .other_growth[].reason]' report t)" '[[],"import"]'
}

test_a_step_in_rss_is_unseen_growth_only_if_it_is_large() {
    local i step
    local -A verdicts=([5000000]=too_little_data [12000000]=unseen_growth)
    for step in "${!verdicts[@]}"; do
        for ((i = 0; i <= 100; i++)); do
            printf 'at %d\nmalloc 1 1 busy\nfree %d\n' $((i * 100000)) "$i"
            echo "usage 4096 0 $((i < 40 ? 0 : step)) 0 0 0"
        done | cat <(echo 'info 1e-4') - | compose t
        assert_equal "$(query .leak_verdict report t)" "\"${verdicts[$step]}\""
    done
}

test_growth_that_has_stopped_is_given_no_rate() {
    local i
    for ((i = 0; i <= 100; i++)); do
        printf 'at %d\nmalloc 1 1 busy\nfree %d\n' $((i * 100000)) "$i"
        echo "usage $((4096 + (i < 40 ? i : 40) * 200000)) 0 0 0 0 0"
    done | cat <(echo 'info 1e-4') - | compose t
    assert_match '^Memory +RSS grew by 3.* MiB after warm-up, and was then level for 6' <(memgc report t)
}

run_tests
