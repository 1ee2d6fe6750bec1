# shellcheck shell=bash
# The frame of every shell test. A test script sources this file, defines functions whose names
# begin with test_ and state a behaviour, and ends with run_tests.
#
# Each function runs under `set -e` in an empty folder of its own; its output is shown if it fails.
# To run a script by hand, start it in the build directory. ONLY=PATTERN picks functions by name.

: "${SRCDIR:=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")}"
: "${BUILDDIR:=$PWD}"
# Reference traces that are not the project's to ship.
: "${SHARED:=$SRCDIR/../shared}"
export SRCDIR BUILDDIR SHARED PATH="$BUILDDIR/tools:$PATH" LC_ALL=C.UTF-8

readonly SKIP_STATUS=77

fail() {
    echo "$*" >&2
    exit 1
}

# skip REASON: for what the machine or the build lacks. Ask for that first, apart from the code under
# test, so that no failure becomes a skip. Under CI the reason must be in tests/skips.txt.
skip() {
    echo "$*"
    exit "$SKIP_STATUS"
}

# need COMMAND...: skips the test unless all the commands are installed.
need() {
    local command
    for command; do
        command -v "$command" >/dev/null || skip "$command is not installed"
    done
}

# need_flags FLAG...: skips the test unless $CC can build an empty program with these flags.
need_flags() {
    # shellcheck disable=SC2086 # the compiler may be several words
    ${CC:-cc} -x c -o need_flags.out - "$@" <<<'int main(void) { return 0; }' ||
        skip "cannot build with $*"
    rm need_flags.out
}

# need_library SONAME: skips the test unless the loader finds it.
need_library() {
    [[ -z $(LD_PRELOAD=$1 env true 2>&1) ]] || skip "$1 is not installed"
}

# built_with MACRO: succeeds if configure defined it, as it does ENABLE_SDT or HAVE_ZSTD.
built_with() {
    grep -q "^#define $1 1" "$BUILDDIR/config.h"
}

# move_to_new_glibc PROGRAM: changes the file, so that it runs on the glibc in NEW_GLIBC.
move_to_new_glibc() {
    local loader
    loader=$(patchelf --print-interpreter "$1" 2>/dev/null) || return 0 # it is static, or a script
    [[ -e $NEW_GLIBC/${loader##*/} ]] || return 0                       # it is musl's
    patchelf --set-interpreter "$NEW_GLIBC/${loader##*/}" "$1"
    patchelf --force-rpath --add-rpath "$NEW_GLIBC" "$1"
}

# programs_of FOLDER: where the programs of that folder of tests/ are. Under rerun_on_new_glibc,
# they are copies that run on that glibc.
programs_of() {
    local built=$BUILDDIR/tests/$1 copies=${ON_NEW_GLIBC-}/$1 program
    [[ -n ${ON_NEW_GLIBC-} ]] || { echo "$built" && return; }
    mkdir -p "$copies"
    for program in "$built"/*; do
        [[ -f $program && -x $program ]] || continue
        cp "$program" "$copies"
        move_to_new_glibc "$copies/${program##*/}"
    done
    echo "$copies"
}

# rerun_on_new_glibc SCRIPT [PATTERN]: in place of run_tests, runs the tests of another script.
rerun_on_new_glibc() {
    if [[ -z ${NEW_GLIBC-} ]] || ! command -v patchelf >/dev/null; then
        printf '1..1\nok 1 - %s # SKIP needs NEW_GLIBC and patchelf\n' "$1"
        return
    fi
    local copies
    copies=$(mktemp -d)
    ON_NEW_GLIBC=$copies ONLY=${ONLY:-${2-}} bash "$SRCDIR/tests/$1"
    rm -r "$copies"
}

# assert_equal ACTUAL EXPECTED
assert_equal() {
    [[ $1 == "$2" ]] || fail "line ${BASH_LINENO[0]}: got '$1', expected '$2'"
}

# assert_between ACTUAL LOW HIGH
assert_between() {
    awk -v x="$1" -v low="$2" -v high="$3" \
        'BEGIN { exit !(x ~ /^-?[0-9]/ && x + 0 >= low + 0 && x + 0 <= high + 0) }' ||
        fail "line ${BASH_LINENO[0]}: got '$1', expected $2 to $3"
}

# assert_match PATTERN FILE: some line matches the extended regular expression.
assert_match() {
    grep -aEq -- "$1" "$2" || fail "line ${BASH_LINENO[0]}: no /$1/ in $2: $(head -c 4000 "$2")"
}

# assert_no_match PATTERN FILE
assert_no_match() {
    [[ -r $2 ]] || fail "line ${BASH_LINENO[0]}: cannot read $2"
    if grep -aE -- "$1" "$2"; then
        fail "line ${BASH_LINENO[0]}: found /$1/ in $2"
    fi
}

# assert_status STATUS COMMAND...: leaves the command's output in the files `out` and `err`.
assert_status() {
    local expected=$1 status=0
    shift
    "$@" >out 2>err || status=$?
    ((status == expected)) ||
        fail "line ${BASH_LINENO[0]}: '$*' exited with $status, not $expected: $(head -c 4000 err)"
}

# wait_until COMMAND...: polls for up to a minute.
wait_until() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < deadline)) || fail "line ${BASH_LINENO[0]}: gave up waiting for '$*'"
        sleep 0.05
    done
}

run_tests() {
    local name names number=0 scratch status title
    mapfile -t names < <(compgen -A function test_ | grep -E -- "${ONLY:-.}")
    scratch=$(mktemp -d)
    echo "1..${#names[@]}"
    for name in "${names[@]}"; do
        mkdir "$scratch/$name"
        (
            set -eE
            trap 'echo "line $LINENO: failed: $BASH_COMMAND" >&2' ERR
            cd "$scratch/$name"
            "$name"
        ) >"$scratch/log" 2>&1 </dev/null
        status=$?
        title=${name#test_}
        title="$((++number)) - ${title//_/ }"
        case $status in
        0) echo "ok $title" ;;
        "$SKIP_STATUS") echo "ok $title # SKIP $(tail -n 1 "$scratch/log")" ;;
        *) echo "not ok $title" && sed 's/^/# /' "$scratch/log" ;;
        esac
    done
    chmod -R u+w "$scratch"
    rm -rf "$scratch"
}
