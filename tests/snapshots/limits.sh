#!/bin/bash
# Snapshots of a program that cannot be forked. The limits are files of the test's own.
# shellcheck source=tests/snapshots/support.sh
. "$(dirname "$0")/support.sh"

# limited MEBIBYTES COMMAND...: in a mount namespace where the top of each cgroup tree is ./cgroup.
limited() {
    mkdir cgroup
    echo $(($1 << 20)) | tee cgroup/memory.max >cgroup/memory.limit_in_bytes
    echo 0 | tee cgroup/memory.current >cgroup/memory.usage_in_bytes
    # shellcheck disable=SC2016 # the inner shell expands these
    exec unshare --mount sh -ec 'for tree in $(findmnt -nro TARGET -t cgroup,cgroup2); do
        mount --bind cgroup "$tree"; done; exec "$@"' - "${@:2}"
}

start_limited() {
    need findmnt
    unshare --mount true || skip 'needs CAP_SYS_ADMIN'
    findmnt -t cgroup,cgroup2 >/dev/null || skip 'no cgroup tree is mounted'
    start limited "$1" memgc record -o trace -- "$programs/running" "$2"
}

test_without_room_for_a_fork_a_file_is_offered_and_leaves_nothing() {
    mkdir disk
    TMPDIR=$PWD/disk start_limited 200 large
    refresh
    assert_match 'a fork needs [0-9]+ MiB, and .*/memory\.[a-z_]+ leaves 200 MiB.*--through-file' err
    refresh --through-file
    assert_told_apart
    assert_equal "$(ls -A disk)" ""
    finish
}

test_without_room_for_the_search_there_is_no_snapshot() {
    start_limited 10 idle
    refresh --through-file
    assert_match 'no snapshot: the search needs .* leaves 10.0 MiB' err
    finish
}

test_a_large_worker_is_copied_under_its_parent_and_is_searched_at_exit() {
    start memgc record --paths -o trace -- "$programs/running" large supervised
    wait_until memgc info "trace.$pid"
    trace=trace.$pid refresh
    assert_no_match 'no snapshot' err
    finish
    memgc why --json --group function trace >why.json
    assert_told_apart
}

test_a_file_needs_a_refresh() {
    assert_status 2 memgc why --through-file trace
    assert_match 'needs --refresh' err
}

run_tests
