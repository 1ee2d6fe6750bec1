# shellcheck shell=bash
# What the malloc adapter's test scripts share.
# shellcheck source=tests/support/tap.sh
. "$(dirname "${BASH_SOURCE[0]}")/../support/tap.sh"

export MEMGC_SEED=1
unset MEMGC_DEBUGINFOD LD_PRELOAD
# shellcheck disable=SC2034 # the scripts that source this file read it
programs=$BUILDDIR/tests/malloc

# use_allocator NAME: preloads glibc, jemalloc, tcmalloc or mimalloc into what `run` runs.
use_allocator() {
    local -A libraries=([glibc]='' [jemalloc]=libjemalloc.so.2
        [tcmalloc]=libtcmalloc_minimal.so.4 [mimalloc]=libmimalloc.so.2)
    allocator=${libraries[$1]}
    need_library "$allocator"
}

# run RATE COMMAND...: runs the command with and without memgc, and requires the same output and
# success from both. Leaves the trace in ./trace.
run() {
    local rate=$1
    shift
    need jq
    LD_PRELOAD=${allocator-} timeout -k 1 120 "$@" >expected
    rm -f trace*
    LD_PRELOAD=${allocator-} timeout -k 1 120 memgc record -o trace --rate "$rate" -- "$@" \
        >out 2>err || fail "status $?: $(<err)"
    diff expected out
}

# sites PATTERN [FLAG...]: prints "FUNCTION OBJECTS BYTES" for each innermost site that matches.
sites() {
    memgc report --json --site innermost "${@:2}" trace >report.json || echo "the report failed"
    jq -r --arg pattern "$1" '
        .sites | map(select(.function | test($pattern))) | group_by(.function)[]
        | "\(.[0].function) \(map(.objects) | add | round) \(map(.bytes) | add)"' report.json
}

# compile SOURCE OUTPUT FLAG...
compile() {
    local compiler=${CC:-cc}
    [[ $1 == *.c ]] || compiler=${CXX:-c++}
    # shellcheck disable=SC2086 # the compiler may be several words
    $compiler -O2 -g -D_GNU_SOURCE -I"$SRCDIR" "$SRCDIR/tests/malloc/$1" -o "$2" "${@:3}"
}
