# shellcheck shell=bash
# What the tests of recording share.
# shellcheck source=tests/support/tap.sh
source "$(dirname "${BASH_SOURCE[0]}")/../support/tap.sh"

export PATH="$BUILDDIR/tests/record:$PATH"
export PRELOAD=$BUILDDIR/runtime/adapters/.libs/libmemgc-preload.so

# record COMMAND...: records every block into t.ctf.
record() {
    memgc record --rate 1 -o t.ctf -- "$@"
}

# total KEY FUNCTION REPORT-ARGUMENT...: adds up a key of the function's sites.
total() {
    memgc report --json "${@:3}" |
        jq --arg key "$1" --arg name "$2" '[.sites[] | select(.function == $name)[$key]] | add // 0'
}

# kept FILE...: counts the blocks of keep_blocks() that are live at the end.
kept() {
    total objects keep_blocks --by live "$@"
}

# kept_alone FILE: the same in that trace, without the rest of its run.
kept_alone() {
    kept - <"$1"
}

# assert_whole FILE...: each is a finished trace, in which nothing was dropped.
assert_whole() {
    local file
    for file; do
        assert_equal "$(memgc info --json "$file" | jq -c '[.complete, .dropped_samples]')" '[true,0]'
    done
}

is_whole() {
    (assert_whole "$@") &>/dev/null
}

# holds COUNT FILE: the traces FILE*, whole or not, have that many kept blocks by now.
holds() {
    [[ $(kept "$2"* 2>/dev/null) == "$1" ]]
}

# limited KIB COMMAND...: runs it under a limit on file size.
limited() (
    ulimit -f "$1"
    "${@:2}"
)

# assert_one_warning PATTERN: the file `err` has one line, which matches.
assert_one_warning() {
    assert_match "^memgc: warning: .*$1" err
    assert_equal "$(wc -l <err)" 1
}

# copy_as_setuid COMMAND: copies it here, to run as another user.
copy_as_setuid() {
    ((UID == 0)) || skip 'needs root'
    install -o 65534 -m 4755 "$(command -v id)" . || skip 'cannot change owners'
    install -o 65534 -m 4755 "$(command -v "$1")" .
    [[ $(./id -u) == 65534 ]] || skip 'this file system ignores setuid'
}

has_ended() {
    [[ ! -e /proc/$1 ]] || grep -q '^State:.Z' "/proc/$1/status"
}

recorder_of() {
    cat /proc/[0-9]*/stat 2>/dev/null | awk -v parent="$1" '$2 == "(memgc)" && $4 == parent { print $1 }'
}

# start_waiting: records a program up to where it waits for the file `go`. Sets `supervisor`
# and `recorder`.
start_waiting() {
    memgc record --rate 1 -o t.ctf subject wait-then-flood >out 2>err &
    supervisor=$!
    wait_until test -e ready
    # shellcheck disable=SC2034 # the tests read it
    recorder=$(recorder_of "$supervisor")
}

# assert_exits PID STATUS
assert_exits() {
    local status=0
    wait "$1" || status=$?
    assert_equal "$status" "$2"
}
