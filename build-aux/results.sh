# shellcheck shell=bash
# Shows the progress of a run of tests, and adds up its results. Both come from its log, in which
# timed-driver.sh leaves a line for each test file:
#
#   ENDED: tests/gc/objects: 31 passed, 0 failed, 0 skipped, in 2 s

# show_progress PREFIX: reads a log as it grows.
show_progress() {
    local line compiled=0
    while IFS= read -r line; do
        case $line in
        'ENDED: '*) echo "$1${line#ENDED: }" ;;
        '  CC '* | '  CXX '*) ((++compiled % 50)) || echo "$1$compiled files compiled" ;;
        esac
    done
}

# totals LOG...: prints "N passed, N failed, N skipped".
totals() {
    grep -ah '^ENDED: ' "$@" | awk '{ passed += $3; failed += $5; skipped += $7 }
        END { printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped }'
}

none_failed() {
    [[ $(totals "$@") == *' 0 failed'* ]]
}

# run_logged NAME LOG COMMAND...: a command that runs no tests, or that fails outside them, counts
# as one test with that name. PROGRESS_PREFIX begins each line of progress.
run_logged() {
    local name=$1 log=$2
    shift 2
    : >"$log"
    # The command writes to a file: a pipe would be held open by any process that a test leaves.
    (
        local writer=$BASHPID started=$SECONDS result=
        tail --lines=+1 --follow --sleep-interval=0.1 --pid="$writer" "$log" &
        if ("$@") >>"$log" 2>&1 </dev/null; then
            grep -aq '^ENDED: ' "$log" || result='1 passed, 0 failed'
        elif none_failed "$log"; then
            result='0 passed, 1 failed'
        fi
        [[ -z $result ]] ||
            printf '\nENDED: %s: %s, 0 skipped, in %d s\n' "$name" "$result" $((SECONDS - started)) >>"$log"
    ) | show_progress "${PROGRESS_PREFIX-}"
}

# show_failures LOG
show_failures() {
    none_failed "$1" && return
    grep -avE '^(PASS: |SKIP: |ENDED: |ok |  CC|  CXX|checking )' "$1" | tail -n 200
    echo "The whole log is $1"
}

# skips LOG: the log of a failed run has each of them twice.
skips() {
    grep -a '^SKIP: tests/' "$1" | sort -u
}

# is_listed_skip LIST STAGE LINE: LINE is "SKIP: FILE NUMBER - TITLE # SKIP REASON".
is_listed_skip() {
    local stage file reason
    while read -r stage file reason; do
        [[ $stage == "$2" && $3 == "SKIP: $file "*" # SKIP $reason" ]] && return
    done <"$1"
    return 1
}

# fail_unlisted_skips LIST STAGE LOG: adds a failure to the log for each skip that the list lacks.
fail_unlisted_skips() {
    local line unlisted=()
    while IFS= read -r line; do
        is_listed_skip "$1" "$2" "$line" || unlisted+=("${line#SKIP: }")
    done < <(skips "$3")
    ((${#unlisted[@]} > 0)) || return 0
    for line in "${unlisted[@]}"; do
        echo "FAIL: $1 does not allow this in the stage $2: $line"
    done >>"$3"
    echo "ENDED: unlisted-skips: 0 passed, ${#unlisted[@]} failed, 0 skipped, in 0 s" >>"$3"
}

# show_slowest COUNT LOG...: the test files that took longest, each with the name of its log.
show_slowest() {
    grep -aH '^ENDED: tests/' "${@:2}" |
        sed -E 's|^(.*/)?([^/]*)\.log:ENDED: ([^ ]*): .* in ([0-9]+) s$|\4 \2 \3|' |
        sort -rn | awk -v count="$1" 'NR <= count { printf "%5d s  %-8s %s\n", $1, $2, $3 }'
}
