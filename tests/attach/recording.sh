#!/bin/bash
# A process that is running can be recorded, and is left as it was.
# shellcheck source=tests/attach/support.sh
source "$(dirname "$0")/support.sh"

test_blocks_mappings_and_cpu_are_recorded_again_and_again() {
    start service epoll leak compute sigwait
    local round
    for round in 1 2; do
        begin_recording --cpu 500
        wait_until sees leak_block --by live t.ctf
        wait_until sees leak_mapping --heap mapped t.ctf
        wait_until sees compute --by cpu t.ctf
        end_recording
        assert_whole t.ctf
        is_restored || fail "round $round has left the code changed"
    done
    finish
}

test_the_entries_are_restored_when_memgc_is_killed() {
    start service leak
    begin_recording
    kill -KILL "$supervisor"
    wait_until is_restored
    wait_until is_whole t.ctf
    finish
}

test_the_recording_ends_with_the_process() {
    start service leak
    begin_recording
    finish
    assert_exits "$supervisor" 0
    assert_whole t.ctf
}

test_a_library_that_is_loaded_later_is_seen() {
    start service plugin
    begin_recording --rate 1
    "${CC:-cc}" -shared -fPIC -x c -o draft.so - <<<'#include <stdlib.h>
        void *volatile kept; void work(void) { kept = malloc(100); }'
    mv draft.so plugin.so
    wait_until sees '^work$' --by live t.ctf
    end_recording
    is_restored || fail 'the entries are still changed'
    finish
}

sees_children() {
    sees leak_block t.ctf.*
}

sees_programs() {
    sees keep_blocks t.ctf.*
}

test_children_get_traces() {
    start service fork
    begin_recording --rate 1
    wait_until sees_children
    end_recording
    finish
}

test_programs_that_it_runs_get_traces() {
    start bash -c 'touch ready; until [[ -e stop ]]; do subject keep 3; sleep 0.01; done'
    begin_recording --rate 1
    wait_until sees_programs
    end_recording
    finish
}

test_blocks_from_before_have_a_line_and_their_frees_count_for_nothing() {
    start service shed
    begin_recording --rate 1
    touch go
    sleep 0.3
    end_recording
    finish
    memgc report --json --by live t.ctf >report.json
    assert_between "$(jq .rss.peak.before_attach_bytes report.json)" 16000000 35000000
    assert_between "$(jq .summary.live_bytes report.json)" 0 10000
    assert_status 0 memgc report --by live t.ctf
    assert_match '^Attached +blocks from before' out
    assert_match 'MiB  blocks from before the attach' out
    assert_no_match 'cannot see' out
}

test_another_users_process_in_other_namespaces() {
    ((UID == 0)) || skip 'needs root'
    unshare --mount --pid --net --fork true || skip 'cannot make namespaces'
    cp "$(command -v service)" .
    chmod 777 .
    # shellcheck disable=SC2016 # the inner shell expands it
    start unshare --mount --pid --net --kill-child --mount-proc sh -c 'mount -t tmpfs none "$0" &&
        exec setpriv --reuid 65534 --regid 65534 --clear-groups ./service leak' "${PRELOAD%/*}"
    read -r pid _ <"/proc/$pid/task/$pid/children" || :
    begin_recording
    wait_until sees leak_block t.ctf
    end_recording
    is_restored || fail 'the entries are still changed'
    finish
}

test_a_libmemgc_heap_is_recorded() {
    start collected
    local round
    for round in 1 2; do
        begin_recording
        wait_until sees make_cell t.ctf
        end_recording
    done
    finish
}

test_python_is_recorded_with_its_frames() {
    need python3
    python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' || skip 'needs Python 3.11'
    start python3 -c '
import os, time
kept = []
def hoard(): kept.extend(str(i) for i in range(2000))
open("ready", "w").close()
while not os.path.exists("stop"): hoard(); time.sleep(0.005)'
    begin_recording
    wait_until sees hoard --site own t.ctf
    end_recording
    finish
}

has_pauses() {
    memgc report --json t.ctf 2>/dev/null | jq -e '.summary.pauses > 0' >/dev/null
}

test_a_boehm_heap_is_recorded() {
    need_flags -lgc
    "${CC:-cc}" -x c -o boehm - -lgc <<<'#include <fcntl.h>
        #include <gc.h>
        #include <stdlib.h>
        #include <unistd.h>
        void make(void) { for (int i = 0; i < 1000; i++) GC_malloc(200); free(malloc(1)); }
        int main(void) { GC_INIT(); creat("ready", 0666); while (access("stop", 0)) make(), usleep(1000); }'
    start ./boehm
    begin_recording
    wait_until has_pauses
    wait_until sees '^make$' t.ctf
    end_recording
    finish
}

test_ocaml_gives_its_pauses_and_a_warning() {
    need ocamlopt
    echo 'let () = close_out (open_out "ready");
        while not (Sys.file_exists "stop") do ignore (Sys.opaque_identity (List.init 9999 succ)) done' >app.ml
    ocamlopt app.ml -o app
    start ./app
    begin_recording 2>err
    wait_until has_pauses
    end_recording
    assert_match 'pauses are recorded but not its allocations' err
    finish
}

test_top_attaches() {
    start service leak
    memgc top --pid "$pid" --interval 100ms >out &
    local top=$!
    wait_until grep -q leak_block out
    kill -TERM "$top"
    wait "$top" || :
    wait_until is_restored
    finish
}

test_a_duration_ends_the_trace_of_a_command_and_not_the_command() {
    start memgc record --duration 100ms -o t.ctf service leak 2>err
    wait_until is_whole t.ctf
    finish
    assert_no_match . err
}

run_tests
