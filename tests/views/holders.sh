#!/bin/bash
# How the views add up, judge and show the tallies of snapshots, in traces whose truth is known.
# shellcheck source=tests/views/support.sh
. "$(dirname "$0")/support.sh"

# service FILE PID BODY_BYTES [LINE...]: a saved snapshot, with those lines before its end.
service() {
    compose "$1" <<END
        info 0 0 $2
        snapshot 1001
        tally live $(($3 + 3500)) 40
        tally lost 500 5
        tally type $3 10 Body
        tally loss 500 5 Token
        holder 0 $(($3 + 3000)) 35 global server
        holder 1 $(($3 + 1000)) 20 Server.sessions
        holder 2 $3 10 Session.body
        holder 1 1900 14 Server.pages
        $(printf '%s\n' "${@:4}")
        done 1001
END
}

test_equal_paths_of_several_processes_merge_and_the_largest_is_first() {
    service a 1 6000
    service b 2 4000
    assert_equal "$(query '[.holders[] | .path, .bytes, .blocks]' why a b)" "$(jq -c . <<<'[
        "global server", 16000, 70, "global server → Server.sessions", 12000, 40,
        "global server → Server.sessions → Session.body", 10000, 20,
        "global server → Server.pages", 3800, 28]')"
    assert_equal "$(query '[.heap_bytes, .lost_bytes, .types[].bytes, .losses[].head]' why a b)" \
        '[17000,1000,10000,"Token"]'
    assert_equal "$(query '[.exact, .heap_bytes, .total_bytes]' why --process 2 a b)" '[true,7500,7000]'
}

test_the_tree_joins_steps_that_hold_the_same_and_names_a_stripped_module() {
    service t 1 500000 'tally untyped 0 0 /bin/server'
    memgc why t >out
    assert_match ' global server → Server.sessions → Session.body$' out
    assert_no_match pages out
    assert_match '^/bin/server has no debug information' out
    service t 1 6000
    memgc why t >out
    assert_match '^ +1.86 KiB +20.0% +14    → Server.pages$' out
}

test_samples_give_holders_without_tallies_and_repeats_do_not_part_them() {
    compose a <<<$'info 1 0 1\nmalloc 10 10 f\nsnapshot 1001\npath 0 global g → node.next ×9\ndone 1001'
    compose b <<<$'info 1 0 2\nmalloc 5 5 f\nsnapshot 1001\npath 0 global g → node.next ×12\ndone 1001'
    assert_equal "$(query '[.exact, .unsearched_bytes, (.holders[] | .path, .bytes)]' why a b)" \
        '[false,null,"global g",120,"global g → node.next",120]'
    assert_equal "$(query '[.sites[].paths[] | .path, .bytes]' why a b)" \
        '["global g → node.next ×12",120]'
}

test_a_holder_has_the_sites_of_its_blocks_even_of_one_that_died_in_the_search() {
    compose t <<'END'
        info 1
        malloc 10 10 outer
        malloc 20 20 inner
        malloc 30 30 unheld
        fact paths.pending 3
        free 1
        snapshot 1001
        tally live 480 3
        path 2 (freed by a call that was not recorded)
        holder 0 240 2 global g
        path 0 global g
        holder 1 160 1 G.field
        path 1 global g → G.field
        done 1001
        fact paths.pending 0
END
    assert_equal "$(query '[.holders[] | [.sites[].function]]' why t)" '[["inner","outer"],["inner"]]'
    assert_equal "$(query '[.exact, .heap_bytes]' why --focus outer t)" '[false,80]'
}

test_the_gate_is_exact_and_passes_only_if_the_rest_cannot_hide_a_leak() {
    service t 1 6000
    assert_status 0 memgc why --max-lost 500 t
    assert_status 3 memgc why --max-lost 499 t
    service t 1 6000 'tally unreached 100 1' 'tally loss 100 1 Packed|its pointer is unaligned'
    assert_status 1 memgc why --max-lost 599 t
    assert_match 'its pointer is unaligned' out
    assert_status 0 memgc why --max-lost 600 t
    service t 1 6000 'tally resident 322961408 0' 'tally unsearched 12582912 0' \
        "tally part 12582912 0 the JVM's heap"
    assert_status 1 memgc why --max-lost 12M t
    assert_match 'searched 296 of 308 MiB' out
    assert_match "12.0 MiB: the JVM's heap" out
    assert_status 0 memgc why --max-lost 13M t
}

test_small_processes_lend_no_allowance_to_one_that_was_not_searched() {
    service a 1 6000 'tally resident 2097152 0' 'tally unsearched 4096 0'
    service b 2 6000 'tally resident 2097152 0' 'tally unsearched 1900000 0'
    assert_status 0 memgc why --max-lost 1000 a
    assert_status 1 memgc why --max-lost 1000 a b
    assert_match 'was not searched' err
}

test_an_early_snapshot_does_not_clear_what_came_after_it() {
    local later=('malloc 400000 400000 leak' 'fact exit 0')
    printf '%s\n' 'info 1' 'snapshot 1001' 'tally live 0 0' 'done 1001' "${later[@]}" | compose t
    assert_status 1 memgc why --max-lost 1M t
    assert_match 'allocated after the last snapshot' err
    assert_status 0 memgc why --max-lost 4M t
    assert_status 0 memgc why --max-lost 1M --snapshot 1 t
}

test_a_large_heap_that_an_exec_replaced_is_not_cleared() {
    service t 1 6000
    compose shell <<<$'info 1 0 2\nmalloc 10000 10000 parse\nfact exec 0'
    compose large <<<$'info 1 0 3\nmalloc 400000 400000 leak\nfact exec 0'
    assert_status 0 memgc why --max-lost 1000 t shell
    assert_status 1 memgc why --max-lost 1000 t large
}

test_the_gate_of_diff_cannot_tell_if_unsearched_memory_has_grown() {
    service old 1 6000 'tally resident 20971520 0' 'tally unsearched 8388608 0'
    service new 1 6000 'tally resident 25165824 0' 'tally unsearched 12582912 0'
    assert_status 1 memgc diff --by held --threshold 3M old new
    assert_match 'not searched has grown' err
    assert_status 0 memgc diff --by held --threshold 5M old new
    assert_status 0 memgc diff --by held --threshold 0 new new
}

test_a_heap_that_searches_itself_counts_as_searched() {
    local covered=('usage 0 0 0 0 17825792 2097152' 'tally resident 20971520 0' 'tally heaps 1048576 0'
        'tally unsearched 19922944 0' 'tally part 19922944 0 anonymous mappings')
    service t 1 6000 "${covered[@]}"
    assert_equal "$(query '[.unsearched_bytes, .free_bytes]' why t)" '[19922944,0]'
    service t 1 6000 "${covered[@]}" 'snapshot 7' 'done 7'
    assert_equal "$(query '[.unsearched_bytes, .free_bytes]' why t)" '[3145728,2097152]'
}

test_samples_alone_do_not_clear_a_process_that_was_attached_to() {
    compose t <<<$'info 1\nfact attached 1\nmalloc 1 1 f\nsnapshot 1001\npath 0 global g\ndone 1001'
    assert_status 1 memgc why --max-lost 1M t
    assert_match 'before the attach' err
    assert_no_match 'none found' out
}

test_what_the_program_went_on_to_free_is_not_called_lost() {
    compose t <<'END'
        info 1
        malloc 10 10 hides
        snapshot 1001
        tally live 88 1
        tally lost 88 1
        tally loss 88 1 [88 B]
        path 0
        done 1001
        free 0
END
    assert_equal "$(query '[.lost_bytes, .unreached_bytes, .losses[0].doubt != null]' why t)" '[0,88,true]'
}

test_diff_names_the_deepest_holder_that_explains_the_growth() {
    service old 1 6000
    service new 2 9000 'holder 0 70 1 global fresh'
    memgc diff --by held old new >out
    assert_equal "$(grep -oE '(grew|shrank) .*' out | tr -s ' ')" \
        $'grew in all\ngrew global server → Server.sessions → Session.body\ngrew global fresh'
    assert_status 0 memgc diff --by held --threshold 3000B old new
    assert_status 3 memgc diff --by held --threshold 2999B old new
    compose none <<<$'info 1\nmalloc 1 1 f'
    assert_status 1 memgc diff --by held old none
    assert_match 'none has no snapshot' err
    assert_status 1 memgc export --by held --format folded none
}

test_exported_stacks_are_holders_and_add_up_to_the_heap() {
    service t 1 6000
    assert_equal "$(memgc export --format folded t | LC_ALL=C sort)" "(lost);Token 500
global server 100
global server;Server.pages 1900
global server;Server.sessions 1000
global server;Server.sessions;Session.body 6000"
}

test_names_stay_text_and_a_damaged_tree_is_bounded() {
    local chain
    mapfile -t chain < <(seq -f 'holder %g 1 1 deeper' 5 3000)
    service t 1 6000 $'holder 99999 900 1 \e[2Jorphan' "${chain[@]}"
    memgc why --limit 0 --paths 0 t >out
    assert_match '\\x1b\[2Jorphan' out
    assert_equal "$(query '[.holders[].depth] | max' why t)" 64
}

run_tests
