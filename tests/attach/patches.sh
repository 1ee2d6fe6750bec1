#!/bin/bash
# Patched entries see every call once, change no address, and are all or none.
# shellcheck source=tests/attach/support.sh
source "$(dirname "$0")/support.sh"

# bytes_at FUNCTION ORDER
bytes_at() {
    memgc report --json --group function --by "$2" t.ctf |
        jq --arg name "$1" '[.sites[] | select(.function | test($name)) | .bytes] | add // 0'
}

record_work() {
    begin_recording --rate 1
    touch go
    wait_until test -e "done"
    end_recording
    is_restored || fail 'the entries are still changed'
    finish
}

# check_counts MODE LIBRARY...
check_counts() {
    local library
    for library in "${@:2}"; do need_library "$library"; done
    start env LD_PRELOAD="${*:2}" patched "$1" >kept
    record_work
    assert_equal "$(bytes_at keep_blocks allocated)" "$(<kept)"
    assert_equal "$(bytes_at keep_blocks live)" "$(<kept)"
    assert_equal "$(bytes_at drop_blocks allocated)" "$(<kept)"
    assert_equal "$(bytes_at drop_blocks live)" 0
    assert_between "$(memgc report --json t.ctf | jq .summary.live_bytes)" "$(<kept)" $(($(<kept) + 1000))
}

test_each_block_of_glibc_counts_once() { check_counts pointers libstdc++.so.6; }
test_each_block_of_jemalloc_counts_once() { check_counts pointers libjemalloc.so.2; }
test_each_block_of_tcmalloc_counts_once() { check_counts pointers libtcmalloc_minimal.so.4; }
test_each_block_of_mimalloc_counts_once() { check_counts pointers libmimalloc.so.2; }
test_trampolines_find_room_in_a_crowded_address_space() { check_counts crowded; }

test_each_block_of_a_library_in_front_of_glibc_counts_once() {
    "${CC:-cc}" -O2 -fno-builtin -shared -fPIC -x c -o front.so - <<<'#include <string.h>
        void *__libc_malloc(size_t);
        void *malloc(size_t size) { return __libc_malloc(size); }
        void *calloc(size_t n, size_t size) { return memset(malloc(n * size), 0, n * size); }'
    check_counts pointers ./front.so
}

test_signal_handlers_return_into_moved_instructions() {
    start patched handlers
    begin_recording
    touch go
    wait_until test -e "done" -o ! -e "/proc/$pid/fd/0"
    end_recording
    finish
}

test_c11_threads_work_and_a_command_of_system_is_recorded() {
    start patched libc
    begin_recording --rate 1 --cpu 100
    touch go
    wait_until test -e "done" -o ! -e "/proc/$pid/fd/0"
    end_recording
    finish
    sees keep_blocks t.ctf.* || fail 'the command has no trace'
}

has_time_in_munmap() {
    memgc export --format folded --by cpu t.ctf 2>/dev/null | grep -q 'unmap_pages;.*munmap'
}

test_a_thread_goes_on_in_a_moved_system_call_and_is_sampled_there() {
    start patched munmap
    local round
    for round in {1..10}; do
        attach --duration 1ms 2>err || fail "round $round: $(<err)"
    done
    begin_recording --cpu 1000
    wait_until has_time_in_munmap
    end_recording
    touch go
    finish
}

# check_breakpoint FUNCTION
check_breakpoint() {
    start patched breakpoint "$1"
    assert_status 1 attach
    assert_match "its function $1 has a breakpoint" err
    [[ ! -e t.ctf ]] || fail 'a file is left'
    cp "/proc/$pid/maps" maps
    touch go
    finish
}

test_a_breakpoint_in_any_entry_is_refused() { check_breakpoint pvalloc; }

test_a_breakpoint_in_a_main_entry_is_refused_before_the_library_is_loaded() {
    check_breakpoint calloc
    assert_no_match memgc-preload maps
}

# The keeper is the supervisor's last child.
kill_keeper() {
    local children
    read -ra children <"/proc/$supervisor/task/$supervisor/children" || :
    kill -KILL "${children[-1]}"
}

test_the_entries_are_restored_when_the_keeper_is_killed() {
    start service leak
    begin_recording
    wait_until sees leak_block t.ctf
    kill_keeper
    end_recording
    is_restored || fail 'the entries are still changed'
    finish
}

test_patches_that_were_left_serve_the_next_attach_and_go_with_it() {
    start service leak
    begin_recording
    kill -STOP "$supervisor"
    kill_keeper
    kill -KILL "$supervisor"
    wait_until has_no_recorder
    is_intercepted || fail 'nothing was left'
    begin_recording
    wait_until sees leak_block t.ctf
    end_recording
    is_restored || fail 'the entries are still changed'
    finish
}

test_a_forked_child_is_restored_while_its_parent_waits_for_it() {
    # shellcheck disable=SC2016 # the inner shell expands it
    start bash -c 'touch ready; until [[ -e go ]]; do sleep 0.01; done
        (echo $BASHPID >draft; mv draft child; until [[ -e stop ]]; do sleep 0.01; done); :'
    begin_recording
    touch go
    wait_until test -e child
    intercepted "$(<child)" || fail 'the child has no patches'
    end_recording
    is_restored || fail 'the entries are still changed'
    ! intercepted "$(<child)" || fail "the child's entries are still changed"
    finish
}

run_tests
