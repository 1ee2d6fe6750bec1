#!/bin/bash
# Snapshots of processes that nobody records, and of their cores.
# shellcheck source=tests/snapshots/support.sh
. "$(dirname "$0")/support.sh"

# ask ARGUMENT...: leaves what `why` says in ./why.json.
ask() {
    memgc why --json "$@" >why.json
}

figure() {
    jq "$1" why.json
}

# assert_figures LOST: that is lost, nothing is in doubt, and a megabyte more is in the heap.
assert_figures() {
    assert_equal "$(figure .lost_bytes) $(figure .unreached_bytes)" "$1 0"
    assert_between "$(figure .heap_bytes)" $(($1 + 1000000)) 2e7
}

ask_service() {
    start "$@"
    ask --pid "$pid" -o saved
    assert_no_match libmemgc "/proc/$pid/maps"
    finish
}

ask_core() {
    need gcore
    start "$@"
    gcore -o core "$pid" >gcore.log 2>&1
    finish
    ask "core.$pid"
}

for name in plain large_table sparse_table sealed_table evicted_table undumped_table coroutine \
    handler kernel many_threads moved_aligned_blocks false_chunks; do
    eval "test_only_what_is_lost_is_called_so_with_$name() {
        ask_service \"\$programs/reaching\" $name
        assert_figures 100000
    }"
done

test_the_heap_of_a_second_libc_is_searched() {
    ask_service "$programs/reaching" second_libc
    assert_figures 200000
}

test_shared_memory_is_accounted_for() {
    ask_service "$programs/reaching" large_table
    assert_between "$(figure .shared_bytes)" $((80 << 20)) $((81 << 20))
    assert_match '^Shared +[0-9.]+ MiB' <(memgc why saved)
}

test_the_holes_of_a_shared_file_stay_holes() {
    ask_service "$programs/reaching" sparse_table
    assert_between "$(du -k table | cut -f 1)" 0 4096
}

test_a_static_program_gives_a_snapshot() {
    need_flags -static
    compile ../snapshots/reaching.c static -static -D_GNU_SOURCE 2>/dev/null
    ask_service ./static plain
    assert_figures 100000
}

test_a_recorded_process_gives_the_same_to_a_stranger() {
    start memgc record --rate 1 -o trace -- "$programs/reaching" plain
    ask --pid "$pid"
    finish
    assert_figures 100000
}

test_free_space_and_other_mappings_are_accounted_for() {
    ask_service "$programs/reaching" fragments
    assert_between "$(figure .free_bytes)" 8e6 9e6
    assert_between "$(figure .unsearched_bytes)" $((16 << 20)) $((17 << 20))
    assert_between "$(figure .resident_bytes)" 26e6 28e6
}

test_pages_that_were_never_touched_do_not_count_in_a_core() {
    ask_core "$programs/reaching" fragments
    assert_between "$(figure .unsearched_bytes)" $((16 << 20)) $((17 << 20))
}

# assert_doubt WAY WORDS
assert_doubt() {
    ask_core "$programs/reaching" "$1"
    assert_equal "$(figure .lost_bytes)" 0
    assert_between "$(figure .unreached_bytes)" 1e6 1.3e6
    assert_match "or held by $2" why.json
}

test_a_core_lacks_a_shared_file() {
    assert_doubt sealed_table 'the mapping of /.*/table'
}

test_a_core_lacks_what_was_not_to_be_dumped() {
    assert_doubt undumped_table 'the memory at 0x'
}

test_a_core_lacks_timers() {
    assert_doubt kernel 'the value of a timer'
}

test_a_core_that_lacks_nothing_has_lost_blocks() {
    ask_core "$programs/running" idle
    assert_between "$(figure .lost_bytes)" 1 1e9
    assert_no_match 'of \\"\\"' why.json
    assert_status 1 memgc diff --by held "core.$pid" "core.$pid"
    assert_match "it is a core .*memgc why -o" err
}

test_a_core_without_its_program_is_refused() {
    cp "$programs/reaching" .
    ask_core ./reaching plain
    rm reaching
    assert_status 1 memgc why "core.$pid"
    assert_match 'needs /.*/reaching, which the process was running' err
}

test_a_core_is_refused_if_a_program_without_a_build_id_is_newer() {
    compile ../snapshots/reaching.c nameless -Wl,--build-id=none -D_GNU_SOURCE
    ask_core ./nameless plain
    touch -d tomorrow nameless
    assert_status 1 memgc why "core.$pid"
    assert_match 'nameless is newer than the core' err
}

test_libgc_is_searched_without_a_recording() {
    need_flags -lgc
    cat >service.c <<-'END'
		#include <gc.h>
		#include <stdio.h>
		#include <unistd.h>
		void *volatile kept[1000];
		int main(void) {
		    GC_INIT();
		    for (int i = 0; i < 1000; i++) kept[i] = GC_malloc(5000);
		    dprintf(1, "ready %d\n", getpid());
		    while (access("stop", F_OK) != 0) usleep(10000);
		}
	END
    # shellcheck disable=SC2086 # the compiler may be several words
    ${CC:-cc} -g service.c -o service -lgc
    ask_core ./service
    assert_between "$(figure '.holders[0] | select(.path | test("kept")) | .bytes')" 5e6 5.2e6
}

test_another_malloc_is_named_as_unsearched() {
    use_unknown_allocator
    ask_service env LD_PRELOAD="$allocator" "$programs/reaching" plain
    assert_match 'the heap of libbump' why.json
    assert_between "$(figure .unsearched_bytes)" 1e6 1e8
    assert_status 1 memgc why --max-lost 1G saved
    assert_match 'its malloc is that of libbump' err
    assert_match '^Lost +none found in what was searched' out
}

test_memory_between_two_mappings_of_a_module_is_not_its_data() {
    cat >service.c <<-'END'
		#include <fcntl.h>
		#include <stdio.h>
		#include <sys/mman.h>
		#include <unistd.h>
		int main(void) {
		    char *at = (char *)(((long)sbrk(0) + (1L << 30)) & -4096);
		    mmap(at, 8 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON | MAP_POPULATE, -1, 0);
		    mmap(at + (8 << 20), 4096, PROT_READ, MAP_PRIVATE, open("service", O_RDONLY), 4096);
		    dprintf(1, "ready %d\n", getpid());
		    while (access("stop", F_OK) != 0) usleep(10000);
		}
	END
    # shellcheck disable=SC2086 # the compiler may be several words
    ${CC:-cc} service.c -o service
    ask_service ./service
    assert_between "$(figure .unsearched_bytes)" $((8 << 20)) $((9 << 20))
}

test_a_large_service_needs_no_parent_that_reaps() {
    start "$programs/running" large supervised
    ask --pid "$pid"
    finish
    assert_between "$(figure .heap_bytes)" 3e8 4e8
}

run_tests
