#!/bin/bash
# memgc report, on traces whose truth is known.
# shellcheck source=tests/views/support.sh
source "$(dirname "$0")/support.sh"

# One sample is 800 bytes. The heap is largest, at 28 samples, once `table` has been allocated.
lives() {
    compose "$1" <<'END'
        info 0.01
        thread 1 main
        type string
        labels tenant=blue
        minor 9 1 main,parse,brief@parse.c:10
        at 100
        free 0
        at 1000
        type node
        minor 19 2 main,parse,kept@parse.c:20
        promote 1
        at 2000
        thread 2 worker
        type
        labels tenant=red request=7
        malloc 1000 10 worker,wrap,buffer@io.c:30
        at 3000
        labels
        major 1599 16 worker,table@io.c:40
        at 1002000
        free 2
        at 2000000
        thread 1
        type string
        labels tenant=blue request=8
        minor 9 3 main,wrap,young@parse.c:50
END
}

test_each_measure_weighs_its_own_blocks() {
    lives t
    assert_equal "$(functions t)" 'table=16 buffer=10 young=3 kept=2 brief=1'
    assert_equal "$(functions --by live t)" 'table=16 young=3 kept=2'
    assert_equal "$(functions --by peak t)" 'table=16 buffer=10 kept=2'
    assert_equal "$(functions --by promoted t)" 'kept=2'
    assert_equal "$(query '[.total_bytes, [.sites[].young_bytes]]' report --by live t)" \
        '[16800,[0,2400,0]]'
}

test_it_opens_with_what_matters() {
    lives t
    assert_status 0 memgc report t
    assert_match '^Duration +2.00 s$' out
    assert_match '^Allocated +25.0 KiB ±35% in 52 objects, 12.5 KiB/s$' out
    assert_match '^Peak +21.9 KiB ±44%, at 3.00 ms$' out
    assert_match '^Live at end +16.4 KiB ±44%, of which 2.34 KiB is young' out
    assert_match '^Promoted +1.56 KiB ±[0-9]+%, 6.2% of' out
    assert_match '^Dropped +nothing$' out
    assert_match '^ +7.81 KiB ±65% +31.2% +1 +1.00 s +0% +buffer +io.c:30$' out
    assert_equal "$(<err)" ''
}

test_each_sample_is_weighed_by_its_own_size_and_header() {
    compose t <<'END'
        info 0.1
        malloc 1 1 mixed
        malloc 1000 100 mixed
        minor 1 1 headed
END
    assert_equal "$(query '[.sites[] | [.bytes, .objects]]' report t)" '[[8080,11],[80,5]]'
}

test_the_interval_is_the_score_interval_and_closes_at_rate_1() {
    compose sampled <<<$'info 1e-4\nmalloc 1 100 f'
    compose exact <<<$'info 1\nmalloc 5 5 f'
    # 100 + 1.9205 -+ 1.96 * sqrt(99.99 + 0.9602) samples, of 80,000 bytes each.
    assert_between "$(query '.sites[0].bytes_low' report sampled)" 6578100 6578400
    assert_between "$(query '.sites[0].bytes_high' report sampled)" 9728900 9729200
    assert_equal "$(query '.sites[0] | [.bytes_low, .bytes_high, .objects]' report exact)" '[40,40,1]'
    assert_no_match '±' <(memgc report exact)
}

test_files_at_different_rates_add_up() {
    compose a <<<$'info 0.01 0\nmalloc 100 1 f\nat 2000000\nfree 0'
    compose b <<<$'info 0.5 1000000\nmalloc 100 50 f\nmalloc 2 1 g\nat 2000000'
    compose c <<<$'info 0.5 9000000000\nat 500000'
    assert_equal "$(query '[.sites[] | [.function, .bytes, .objects]]' report a b c)" \
        '[["f",1600,2],["g",16,1]]'
    assert_equal "$(query '.summary | [.files, .duration_ns, .peak_bytes, .live_bytes]' report c b a)" \
        '[3,3500000000,1616,816]'
}

test_a_bad_file_among_good_ones_fails_but_does_not_hide_them() {
    lives t
    echo notes >notes
    assert_status 1 memgc report t notes
    assert_match 'notes: it is text' err
    assert_match 'table' out
}

test_lines_can_stand_for_functions_files_types_threads_and_labels() {
    lives t
    compose lines <<<$'info 1\nmalloc 1 1 f:1\nmalloc 2 2 f:2'
    assert_equal "$(functions lines)" 'f=2 f=1'
    assert_equal "$(functions --group function lines)" 'f=3'
    assert_equal "$(query '[.sites[] | [.file, .samples]]' report --group file t)" \
        '[["io.c",26],["parse.c",6]]'
    assert_equal "$(query '[.sites[] | [.type, .samples]]' report --group type t)" \
        '[[null,26],["string",4],["node",2]]'
    assert_equal "$(query '[.sites[] | [.thread, .thread_name, .samples]]' report --group thread t)" \
        '[[2,"worker",26],[1,"main",6]]'
    assert_equal "$(query '[.sites[] | [.labels.tenant, .samples]]' report --group-label tenant t)" \
        '[[null,16],["red",10],["blue",6]]'
    assert_match 'request=7 tenant=red$' <(memgc report --group label t)
}

test_domains_are_threads() {
    need jq
    assert_equal "$(query '[.sites[].thread_name] | sort' report --group thread \
        "$SRCDIR/tests/trace/data/three-domains-v3.ctf")" '["domain 0","domain 1","domain 7"]'
}

test_filters_choose_blocks_by_time_and_lifetime() {
    lives t
    assert_equal "$(functions --from 1ms --to 2ms t)" 'buffer=10 kept=2'
    assert_equal "$(functions --live-at 2.5ms t)" 'buffer=10 kept=2'
    assert_equal "$(functions --live-at 2.5ms --live-at 1.5s t)" 'kept=2'
    assert_equal "$(functions --min-lifetime 1s t)" 'table=16 buffer=10 kept=2'
    assert_equal "$(functions --max-lifetime 100us t)" 'brief=1'
    assert_equal "$(functions --max-lifetime 1s --by peak t)" 'buffer=10'
    assert_equal "$(functions --max-lifetime 1s --by live t)" ''
    assert_equal "$(query '.summary | [.allocated_bytes, .promoted_bytes]' report --max-lifetime 1s t)" \
        '[8800,0]'
}

test_filters_choose_blocks_by_size_heap_type_thread_and_label() {
    lives t
    assert_equal "$(functions --min-block 152 --max-block 8000B t)" 'buffer=10 kept=2'
    assert_equal "$(functions --heap major --heap external t)" 'table=16 buffer=10'
    assert_equal "$(functions --type '^str' t)" 'young=3 brief=1'
    assert_equal "$(functions --thread 2 t)" 'table=16 buffer=10'
    assert_equal "$(functions --thread main t)" 'young=3 kept=2 brief=1'
    assert_equal "$(functions --label request t)" 'buffer=10 young=3'
    assert_equal "$(functions --label tenant=blue --label request t)" 'young=3'
    assert_equal "$(functions --label request=7 --label request=8 t)" 'buffer=10 young=3'
    assert_equal "$(functions --label tenant=blu --label tenant=bluer t)" ''
    assert_match 'No sample .* passes the filters' <(memgc report --label ten t)
}

test_a_thread_has_the_blocks_that_came_before_its_name() {
    compose t <<'END'
        info 1
        thread 2
        malloc 9 9 first
        thread 3
        malloc 5 5 other
        thread 3 idler
        thread 2 worker
        malloc 1 1 second
END
    assert_equal "$(functions --thread worker t)" 'first=9 second=1'
    assert_equal "$(functions --thread worker --by peak t)" 'first=9 second=1'
}

test_filters_focus_on_ignore_or_hide_functions() {
    lives t
    assert_equal "$(functions --focus wrap t)" 'buffer=10 young=3'
    assert_equal "$(functions --focus '^main$' --ignore wrap t)" 'kept=2 brief=1'
    assert_equal "$(functions --hide 'buffer|young' t)" 'table=16 wrap=13 kept=2 brief=1'
    assert_equal "$(functions --hide . t)" '<unknown>=32'
    # The stack of `kept` is given by how it differs from one that is left out.
    assert_equal "$(functions --from 1ms --focus parse t)" 'kept=2'
}

test_a_pasted_name_matches_though_it_is_no_regular_expression() {
    compose t <<<$'info 1\nmalloc 1 1 operator[]\nmalloc 2 2 List.map.(fun)'
    assert_equal "$(functions --focus 'operator[]' t)" 'operator[]=1'
    assert_equal "$(functions --focus 'List.map.(fun)' t)" 'List.map.(fun)=2'
}

test_a_site_is_the_innermost_frame_outside_allocators() {
    compose t <<'END'
        info 1
        minor 3 4 main,outer/inlined/memgc_new
        malloc 3 3 main,caller,operator new(unsigned long),malloc
        malloc 2 2 malloc
        malloc 1 1
END
    assert_equal "$(functions t)" 'inlined=4 caller=3 malloc=2 <unknown>=1'
    assert_equal "$(functions --tree callers t)" 'inlined=4 caller=3 malloc=2 <unknown>=1'
}

test_lifetimes_are_weighed_by_bytes() {
    compose t <<'END'
        info 1
        malloc 6 6 f
        malloc 3 3 f
        malloc 1 1 f
        malloc 1 1 survivor
        at 500
        free 0
        at 70000
        free 1
END
    assert_equal "$(query '[.sites[] | [.lifetime_p50_ns, .lifetime_p90_ns, .short_lived_share]]' \
        report t)" '[[500000,70000000,0.6],[null,null,0]]'
}

test_trees_run_up_from_sites_or_down_from_main() {
    local shape='def shape: map("\(.function)=\(.samples)" +
        (.children | if length > 0 then "(\(shape))" else "" end)) | join(" "); .tree | shape'
    compose t <<'END'
        info 1
        malloc 60 60 main,walk,walk,walk,make
        malloc 30 30 main,make
        malloc 9 9 ...,deep
        malloc 1 1 main,rare
END
    assert_equal "$(query "$shape" report --tree callees --min-share 2% t)" \
        '"main=91(walk=60(make=60) make=30) <cut>=9(deep=9)"'
    assert_equal "$(query "$shape" report --tree callers --depth 1 t)" '"make=90 deep=9 rare=1"'
    assert_match '60.0%    ├ walk' <(memgc report --tree callers t)
    assert_status 0 memgc report --tree callees "$SRCDIR/tests/trace/data/deep-stacks-v2.ctf"
    assert_match 'Deep.walk' out
    assert_between "$(wc -l <out)" 12 1000
}

test_cpu_time_in_the_collector_is_set_apart() {
    compose t <<'END'
        info 0
        cpu 10000000 main,work
        cpu 10000000 main,work
        cpu 10000000 main,malloc
        collecting 10000000 main,work,mark
END
    assert_equal "$(query '[.total_ns, (.sites[] | [.function, .ns, .collector_ns])]' report --by cpu --site innermost t)" \
        '[40000000,["work",20000000,0],["malloc",10000000,0],["mark",10000000,10000000]]'
    memgc report --by cpu t >out
    assert_match '^CPU +40.0 ms ±[0-9]+%, 25.0% of it in the collector' out
    assert_no_match mark <(sed '/in the collector, by/q' out)
    assert_match mark <(sed '1,/in the collector, by/d' out)
    assert_status 2 memgc report --by cpu --type pair t
}

test_blocks_from_before_a_flight_recorders_window_count_only_as_live() {
    compose t <<'END'
        info 1
        minor 4 5 old
        promote 0
        at 9000000
        window
        malloc 2 2 new
        at 10000000
END
    assert_equal "$(query .window_start_ns info t)" 9000000000
    assert_equal "$(functions t)" 'new=2'
    assert_equal "$(functions --by promoted t)" ''
    assert_equal "$(functions --by live t)" 'old=5 new=2'
    assert_match 'the last 1.00 s of 10.0 s' <(memgc report t)
}

test_survivors_from_before_a_window_do_not_lengthen_lifetimes() {
    compose t <<<$'info 1\nmalloc 9 9 f\nat 9000\nwindow\nmalloc 1 1 f\nat 9010\nfree 1'
    assert_equal "$(query '.sites[0] | [.lifetime_p50_ns, .short_lived_share]' report t)" '[10000,1]'
}

test_a_filter_on_blocks_leaves_cpu_time_out() {
    compose t <<<$'info 1\nmalloc 1 1 f\ncpu 70 f'
    assert_equal "$(query .summary.cpu_ns report t)" 70
    assert_equal "$(query .summary.cpu_ns report --heap external t)" 0
}

test_a_label_that_no_block_has_is_named() {
    compose t <<<$'info 1\nlabels tenant=a\nmalloc 1 1 f'
    assert_status 0 memgc report --group-label tenent t
    assert_match "no block has the label 'tenent'" err
    assert_status 0 memgc report --group-label tenant t
    assert_equal "$(<err)" ''
}

test_losses_and_the_recorders_notes_are_shown() {
    compose t <<<$'info 1\ndrops 3 0 0\ndrops 4 2 0\nnote the disk filled\nnote the disk filled'
    assert_status 0 memgc report t
    assert_match '^Dropped +7 allocation samples, 2 CPU samples' out
    assert_match 'No allocation was sampled' out
    assert_match 'dropped 7 allocation samples' err
    assert_equal "$(grep -c 'warning: the disk filled' err)" 1
    assert_equal "$(query '[.dropped_samples, .notes]' info t)" '[7,["the disk filled"]]'
}

test_addresses_are_given_names_on_reading() {
    need nm
    local program=$BUILDDIR/tests/views/compose offset
    offset=$(nm "$program" | awk '$3 == "main" { print "0x" $1 }')
    compose t <<<"info 1
        malloc 2 2 $program+$offset
        malloc 1 1 $PWD/gone.so+0x10"
    assert_equal "$(functions t 2>err)" 'main=2 gone.so+0x10=1'
    assert_match 'warning: .*gone.so' err
}

test_rss_is_set_beside_what_explains_it() {
    compose t <<'END'
        info 1
        malloc 1000 1000 f
        usage 20000 3000 500 400 11000 2000
        free 0
        usage 9000 3000 500 400 8000 7000
END
    compose silent <<<$'info 1\nusage 9000 3000 0 0 0 0'
    assert_equal "$(query '.rss.peak' report t)" \
        '{"live_bytes":8000,"garbage_bytes":0,"free_bytes":2000,"mapped_bytes":3100,"own_bytes":400,"unexplained_bytes":10000,"rss_bytes":23500}'
    assert_equal "$(query '.rss.end | [.live_bytes, .free_bytes, .rss_bytes]' report t)" '[0,7000,12500]'
    assert_equal "$(query '.rss.end.free_bytes' report silent)" null
    assert_match '1.95 KiB +6.84 KiB +free space' <(memgc report t)
}

test_rss_sets_garbage_apart_and_counts_the_minor_heap_once() {
    local blocks=$'info 1\nmajor 99 100 kept\nmajor 49 50 junk\nminor 9 10 young'
    local usage='usage 9000 0 0 0 5000 3000' snapshot=$'snapshot 1\npath 0 root\npath 1\ndone 1'
    local parts='.rss.end | [.live_bytes, .garbage_bytes, .free_bytes, .unexplained_bytes]'
    printf '%s\n' "$blocks" "$usage" "$snapshot" | compose before
    printf '%s\n' "$blocks" "$snapshot" "$usage" | compose after
    printf '%s\n' "$blocks" "$snapshot" 'free 1' "$usage" | compose swept
    assert_equal "$(query "$parts" report before)" '[800,400,3000,4800]'
    assert_equal "$(query "$parts" report after)" '[800,400,3000,4800]'
    assert_equal "$(query "$parts" report swept)" '[800,0,3000,5200]'
}

test_names_stay_text() {
    local view name=$'a\e[2J\r\xc2\x9b\xe2\x80\xae\xff"é'
    compose t <<<"info 1
        thread 1 $name
        type $name
        labels $name=$name
        note $name
        minor 1 2 $name@$name
        promote 0
        pause minor 0 1 1 $name
        snapshot 1
        path 0 $name
        done 1"
    compose empty <<<'info 1'
    for view in report 'report --group '{type,label,thread} 'report --tree callers' info pauses why \
        'dump --extra' 'diff empty'; do
        # shellcheck disable=SC2086 # a view is several words
        memgc $view t >out 2>&1
        grep -qF 'a\x1b[2J\x0d\xc2\x9b\xe2\x80\xae\xff"é' out || fail "$view: $(<out)"
        [[ $(tr -d '[:print:]\n' <out | sed 's/[é±]//g') == '' ]] || fail "$view: $(cat -v out)"
    done
    assert_equal "$(query '.sites[0].function | explode' report t 2>err)" \
        '[97,27,91,50,74,13,155,8238,92,120,102,102,34,233]'
    assert_equal "$(query '.sites[0].labels | length' report --group label t 2>err)" 1
}

run_tests
