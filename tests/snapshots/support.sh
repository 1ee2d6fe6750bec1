# shellcheck shell=bash
# What the tests of snapshots share.
# shellcheck source=tests/malloc/support.sh
. "$(dirname "${BASH_SOURCE[0]}")/../malloc/support.sh"

# shellcheck disable=SC2034 # the scripts that source this file read it
programs=$(programs_of snapshots)

can_snapshot() {
    need jq
    [[ $(uname -m) == x86_64 ]] || skip "snapshots need x86-64"
}

# at_exit COMMAND...: records every block, and leaves what `why` says in ./why.json and ./err.
at_exit() {
    can_snapshot
    rm -f trace*
    LD_PRELOAD=${allocator-} timeout -k 1 120 memgc record --paths --rate 1 -o trace -- "$@" >out 2>err
    assert_equal "$(echo trace*)" trace
    memgc why --json --group function trace >why.json 2>>err || assert_match "no snapshot" err
}

# bytes FUNCTION KEY: a figure of that site in ./why.json.
bytes() {
    jq --arg name "$1" "[.sites[] | select(.function == \$name) | .$2] | add // 0" why.json
}

# All that keep() has allocated is held, and all that lose() has is lost.
assert_told_apart() {
    assert_equal "$(bytes keep unreachable_bytes) $(bytes lose bytes)" "0 0"
    assert_between "$(bytes keep bytes)" 1 1e12
    assert_between "$(bytes lose unreachable_bytes)" 1 1e12
}

# start COMMAND...: returns once it is ready, with its pid in $pid and that of the job in $job.
start() {
    can_snapshot
    "$@" >ready &
    job=$!
    trap 'kill "$job" 2>/dev/null || true' EXIT
    wait_until grep -q ready ready
    # shellcheck disable=SC2034 # the callers read it
    read -r _ pid <ready
}

# refresh [FLAG...]
# shellcheck disable=SC2120 # most callers give none
refresh() {
    memgc why --refresh "$@" --json --group function "${trace:-trace}" >why.json 2>err ||
        assert_match "no snapshot" err
}

# The program fails if it has seen a signal, a fork handler or a child.
finish() {
    touch stop
    local status=0
    wait "$job" || status=$?
    assert_equal "$status" 0
}

# Like use_allocator, for a malloc that has no walker.
use_unknown_allocator() {
    # shellcheck disable=SC2086 # the compiler may be several words
    ${CC:-cc} -shared -fPIC -o libbump.so "$SRCDIR/tests/snapshots/bump_malloc.c"
    allocator=$PWD/libbump.so
}
