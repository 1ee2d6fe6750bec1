#!/bin/bash
# Every twin under real bpftrace, and `memgc bpftrace` itself.
# shellcheck source=tests/support/tap.sh
. "$(dirname "$0")/../support/tap.sh"
# shellcheck source=tests/tracers/figures.sh
. "$SRCDIR/tests/tracers/figures.sh"

scripts=$SRCDIR/stap

need_bpftrace() {
    need bpftrace
    built_with ENABLE_SDT || skip "built without probes"
    [[ -z $cannot_run ]] || skip "bpftrace cannot run here: $cannot_run"
}

# twin NAME ARGUMENT...
twin() {
    need_bpftrace
    assert_status 0 memgc bpftrace "$scripts/$1.bt" "${@:2}"
    assert_no_match 'WARNING|Lost [0-9]+ events' <(cat out err)
}

# Starts the workload, and leaves its id in $program once it is in its first collection.
start_waiting() {
    "$@" --wait >program 2>err &
    program=$!
    trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
    wait_until grep -q waiting program
}

finish_waiting() {
    kill -USR1 "$program"
    wait_until grep -q 'done' program
    kill -USR1 "$program"
    wait "$program"
}

test_memgc_equals_the_counters_of_a_static_program() {
    twin memgc -- "$static" 3 500
    assert_lines_equal_counters
    assert_match "^@words_allocated: $(collected_words)$" out
    assert_match "^@words_promoted: $(counter promoted_words)$" out
}

test_memgc_equals_the_counters_of_a_shared_library() {
    twin memgc -- "$shared" 3 500
    assert_lines_equal_counters
}

test_pauses_counts_each_kind() {
    twin pauses -- "$static" 3 500
    sed -Ei 's/\{ | \}//g; s/\.([a-z]+) =/\1/g' out # newer versions print stats() as a record
    assert_match "^@pauses_ns\[minor\]: count $(counter minor_collections)," out
    assert_match "^@pauses_ns\[slice\]: count $(counter major_slices)," out
    assert_between "$(total '^@pauses_ns' NF)" 1 "$(counter pause_total_ns)"
}

test_slow_pauses_shows_the_stack_of_each() {
    twin slow-pauses --threshold 0 -- "$shared" 2 200
    assert_every_pause_has_a_stack
}

test_slow_pauses_leaves_out_the_short_ones() {
    twin slow-pauses --threshold 10min -- "$static" 1 200
    assert_equal "$(grep . out)" "pauses of 600000000 us or more"
}

has_idle_line_after() {
    awk -v line="$1" 'NR > line && $4 + $5 == 0 { idle = 1 } END { exit !idle }' out
}

test_gcstat_adds_up_when_bpftrace_itself_attaches_in_the_middle_of_a_collection() {
    need_bpftrace
    start_waiting "$shared" 3 2000
    bpftrace -q --no-warnings -B line -p "$program" "$scripts/gcstat.bt" >out 2>tracer &
    local tracer=$!
    wait_until grep -q ALLOC out
    kill -USR1 "$program"
    wait_until grep -q 'done' program
    wait_until has_idle_line_after $(($(wc -l <out) + 1))
    kill -USR1 "$program"
    wait "$tracer" "$program"
    assert_no_match WARNING tracer
    assert_columns_equal_counters
}

test_allocations_estimates_types_and_sites() {
    twin allocations -- "$static" 2 2000
    local bytes=$(($(counter allocated_words) * 8))
    assert_estimate "$(total '^@total_bytes' 2)" "$bytes"
    assert_estimate "$(total '^@type_bytes\[kept\]' 2)" $((bytes / 10))
    assert_equal "$(total '^@type_bytes\[(kept|scrap)\]' 2)" "$(total '^@total_bytes' 2)"
    assert_equal "$(total '^@site_bytes\[keep_cells\]' 2)" "$(total '^@type_bytes\[kept\]' 2)"
    assert_equal "$(total '^\]: ' 2)" "$(total '^@total_bytes' 2)"
    assert_match '^ +work(\+[0-9]+)?$' out
}

test_leaks_names_what_an_unmodified_program_never_frees() {
    twin leaks -- "$leaky" 2000
    assert_estimate "$(total '^@site_bytes\[lose\]' 2)" 16000000
    assert_match '^@site_bytes\[borrow\]: 0$' out
    assert_no_match 'map_was_full' out
}

test_leaks_shows_the_stack_of_a_malloc_program_from_its_site() {
    need_bpftrace
    ${CC:-cc} -O0 -o framed "$SRCDIR/tests/tracers/leaky.c"
    twin leaks -- ./framed 2000
    assert_equal "$(grep -B 1 '^ *lose' out | head -n 1)" '@stack_bytes['
    assert_equal "$(grep -A 1 '^ *lose' out | sed 's/+[0-9]*$//' | xargs)" "lose main"
}

test_leaks_counts_nothing_of_a_program_that_goes_on_freeing_as_it_leaves() {
    need_bpftrace
    echo '#include <stdlib.h>
          #include <unistd.h>
          void borrow(void) { free(malloc(1000000)); }
          int main(void) { for (;; usleep(200)) borrow(); }' >busy.c
    ${CC:-cc} -O0 -fno-builtin -o busy busy.c
    ./busy &
    trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
    wait_until test "/proc/$!/exe" -ef busy
    memgc bpftrace "$scripts/leaks.bt" --interval 1s --pid $! >all 2>tracer &
    wait_until grep -q '^after [0-9]* s' all
    kill -TERM $!
    wait $!
    sed '1,/^at the end/d' all >out
    assert_match '^@site_bytes\[borrow\]: 0$' out
}

test_leaks_follows_objects_out_of_the_nursery() {
    need_bpftrace
    start_waiting "$static" 2 2000
    memgc bpftrace "$scripts/leaks.bt" --interval 1s --pid "$program" >all 2>tracer &
    local tracer=$!
    wait_until grep -q '^after [0-9]* s' all
    kill -USR1 "$program"
    wait_until grep -q 'done' program
    kill -TERM "$tracer"
    wait "$tracer"
    sed '1,/^at the end/d' all >out
    assert_estimate "$(total '^@site_bytes\[keep_cells\]' 2)" $((2 * 2000 * 100 * 24))
    assert_match '^@site_bytes\[make_scrap\]: 0$' out
}

test_leaks_attaches_to_an_unmodified_process_again_and_again() {
    need_bpftrace
    start_waiting "$leaky" 2000
    echo 'usdt::*gc:sample { @samples = count(); } interval:ms:100 { exit(); }' >brief.bt
    memgc bpftrace ./brief.bt --pid "$program"
    memgc bpftrace "$scripts/leaks.bt" --pid "$program" >out 2>tracer &
    local tracer=$!
    wait_until grep -q Following out
    finish_waiting
    wait "$tracer"
    assert_estimate "$(total '^@site_bytes\[lose\]' 2)" 16000000
    assert_match '^@site_bytes\[borrow\]: 0$' out
}

test_leaks_says_when_its_map_is_full() {
    BPFTRACE_MAX_MAP_KEYS=50 BPFTRACE_MAP_KEYS_MAX=50 twin leaks -- "$leaky" 2000
    assert_between "$(total '^@map_was_full' 2)" 8000000 1e9
    assert_match '^@site_bytes\[borrow\]: 0$' out
}

test_a_death_has_the_address_that_its_sample_gave_also_while_recording() {
    need_bpftrace
    echo 'usdt::*gc:sample { @live[arg5] = 1; @born = count(); }
          usdt::*gc:sample_death { @died[@live[arg0]] = count(); delete(@live[arg0]); }
          END { clear(@live); }' >addresses.bt
    memgc record -o trace.ctf --rate 1 -- "$leaky" 100 --wait >program 2>err &
    trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
    wait_until grep -q waiting program
    local recorder=$! program
    program=$(pgrep -P "$recorder" -x leaky)
    echo 'BEGIN { print("begun"); }' >>addresses.bt
    memgc bpftrace ./addresses.bt --pid "$program" >out 2>tracer &
    wait_until grep -q begun out
    kill -USR1 "$program"
    wait_until grep -q 'done' program
    kill -USR1 "$program"
    wait $! "$recorder"
    assert_equal "$(grep ^@ out | sort | xargs)" "@born: 300 @died[1]: 200"
}

test_a_runtime_that_is_opened_late_is_traced() {
    need_bpftrace
    cc -shared -fPIC -Dmain=run -I"$SRCDIR" -I"$SRCDIR/runtime/include" -o plugin.so \
        "$SRCDIR/tests/tracers/workload.c" -L"$BUILDDIR/runtime/.libs" -lmemgc \
        -Wl,-rpath,"$BUILDDIR/runtime/.libs"
    cc -x c -o host - <<<'#include <dlfcn.h>
        #include <unistd.h>
        int main(void) {
            int (*run)(int, char **) = dlsym(dlopen("./plugin.so", RTLD_NOW), "run");
            while (access("go", F_OK) != 0) usleep(10000);
            return run(3, (char *[]){"host", "1", "200"});
        }'
    memgc bpftrace "$scripts/memgc.bt" -- ./host >out 2>err &
    trap 'touch go' EXIT
    wait_until grep -q KIND out
    touch go
    wait $!
    assert_lines_equal_counters
}

test_a_replaced_executable_is_named_as_the_cause() {
    built_with ENABLE_SDT || skip "built without probes"
    ((EUID == 0)) || skip "only root may open a deleted file"
    cp "$static" service
    start_waiting ./service 1 1
    cp "$static" upgrade && mv upgrade service
    assert_status 1 memgc bpftrace "$scripts/memgc.bt" --pid "$program"
    assert_match 'service: it has been replaced or deleted' err
}

test_an_odd_path_works_or_is_named_as_the_cause() {
    cp "$static" "a b'*,c" && cp "$static" a:b
    twin memgc -- "./a b'*,c" 1 200
    assert_lines_equal_counters
    assert_status 1 memgc bpftrace "$scripts/memgc.bt" -- ./a:b 1 200
    assert_match 'a:b: it takes no path that has a colon' err
}

test_survival_counts_every_word() {
    twin survival -- "$static" 2 12
    assert_equal "$(total '^@allocated' 2)" "$(counter allocated_words)"
    assert_match '^@allocated\[kept\]: 7200$' out
    assert_match '^@allocated\[scrap\]: 64800$' out
    assert_equal "$(grep '^@promoted' out)" "@promoted[kept]: $(counter promoted_words)"
}

test_folded_gives_stacks_without_the_allocator() {
    twin folded -o folded -- "$shared" 2 2000
    mv folded out
    assert_folded_stacks_estimate_counters
}

test_folded_adds_up_what_finds_no_room() {
    BPFTRACE_MAX_MAP_KEYS=1 BPFTRACE_MAP_KEYS_MAX=1 twin folded -- "$static" 2 2000
    assert_match '^\[other\] [0-9]+$' out
    assert_estimate "$(total . 2)" $(($(counter allocated_words) * 8))
}

test_a_signal_ends_the_tracing_of_a_process_and_leaves_it_running() {
    need_bpftrace
    start_waiting "$static" 2 2000
    memgc bpftrace "$scripts/folded.bt" --pid "$program" >out 2>tracer &
    local tracer=$!
    wait_until grep -q Sampling tracer
    kill -USR1 "$program"
    wait_until grep -q 'done' program
    kill -TERM "$tracer"
    wait "$tracer"
    kill -USR1 "$program"
    wait "$program"
    assert_folded_stacks_estimate_counters
}

test_stacks_have_names_even_if_the_process_ends_first() {
    need_bpftrace
    start_waiting "$shared" 2 2000
    memgc bpftrace "$scripts/folded.bt" --pid "$program" >out 2>tracer &
    local tracer=$!
    wait_until grep -q Sampling tracer
    finish_waiting
    wait "$tracer"
    assert_folded_stacks_estimate_counters
}

test_other_processes_of_the_same_program_are_not_seen() {
    need_bpftrace
    start_waiting "$shared" 1 200
    memgc bpftrace "$scripts/memgc.bt" --pid "$program" >out 2>tracer &
    local tracer=$!
    wait_until grep -q KIND out
    "$shared" 1 200 2>other
    finish_waiting
    wait "$tracer"
    assert_lines_equal_counters
}

test_a_wrapper_is_followed_to_the_program_that_it_execs() {
    twin memgc -- env sh -c 'exec "$@"' sh "$static" 1 200
    assert_match 'env has none of .* probes; waiting' err
    assert_lines_equal_counters
}

test_leaks_works_where_two_files_have_the_same_probes() {
    twin leaks -- env "$shared" 2 2000
    assert_match '^@site_bytes\[make_scrap\]: 0$' out
}

test_the_status_is_that_of_the_command() {
    need_bpftrace
    assert_status 2 memgc bpftrace "$scripts/pauses.bt" -- "$static" wrong
    assert_match 'usage: workload' err
}

test_what_bpftrace_prints_before_it_attaches_does_not_start_the_command() {
    need_bpftrace
    mkdir bin
    printf '#!/bin/sh\necho a remark\nexec %s "$@"\n' "$(command -v bpftrace)" >bin/bpftrace
    chmod +x bin/bpftrace
    echo 'usdt::*gc:minor_collection__return { @minors = count(); }' >silent.bt
    PATH=$PWD/bin:$PATH assert_status 0 memgc bpftrace ./silent.bt -- "$static" 1 200
    assert_equal "$(grep . out)" "a remark"$'\n'"@minors: $(counter minor_collections)"
}

test_a_script_that_bpftrace_refuses_keeps_the_command_from_running() {
    need_bpftrace
    echo 'not a script' >bad.bt
    assert_status 1 memgc bpftrace ./bad.bt -- "$static" 1 1
    assert_match 'bpftrace failed' err
    assert_no_match minor_collections err
}

test_a_program_without_probes_is_named() {
    assert_status 1 memgc bpftrace "$scripts/pauses.bt" -- true
    assert_match "nothing was traced; see 'memgc doctor true'" err
    assert_status 1 memgc bpftrace "$scripts/pauses.bt" --pid "$BASHPID"
    assert_match "has none of memgc's probes" err
}

test_compaction_reports_each_move() {
    need_bpftrace
    echo 'usdt::*gc:compaction { @moves[arg0 != arg1, str(arg3)] = count(); }' >moves.bt
    assert_status 0 memgc bpftrace ./moves.bt -- "$BUILDDIR/tests/tracers/thin"
    assert_match '^moved [1-9]' out
    assert_equal "$(grep '^@moves' out)" "@moves[1, cell]: $(sed -n 's/^moved //p' out)"
}

test_bad_usage_is_explained() {
    assert_status 2 memgc bpftrace "$scripts/pauses.bt"
    assert_match 'name a process with --pid' err
    assert_status 2 memgc bpftrace "$scripts/pauses.bt" --pid 0
    assert_status 1 memgc bpftrace ./absent.bt -- true
    assert_match 'absent.bt: No such file' err
    assert_status 127 memgc bpftrace "$scripts/pauses.bt" -- ./absent
    assert_match 'cannot run ./absent' err
}

cannot_run=$(bpftrace -e 'BEGIN { exit(); }' 2>&1 >/dev/null) && cannot_run=
run_tests
