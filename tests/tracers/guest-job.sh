#!/bin/bash
# The two halves of a job of guest.sh, which is a folder with a file `job` in it.
#
#   guest-job.sh compile FOLDER    on the host
#   guest-job.sh run FOLDER...     in the guest; writes an archive of results to standard output
# shellcheck disable=SC2154 # the variables are the job's
set -u

through_memgc() {
    # shellcheck disable=SC2086 # the command is split into words, as stap splits it
    env "${environment[@]}" memgc stap "${globals[@]/#/-G}" "$@" "$script" -- $command
}

compile() {
    # shellcheck disable=SC1091
    cd "$1" && . ./job || return
    if $memgc; then # it fills stap's cache, and fails since nothing attaches
        through_memgc --stap-option=-p4 2>&1 >module | grep -v 'stap failed' >compiler
    else
        env "${environment[@]}" stap -p4 "${options[@]}" -c "$command" "$script" >module 2>compiler
    fi
    return 0
}

# trace (-c COMMAND | -x PID)
trace() {
    if $whole; then
        exec env "${environment[@]}" stap "${options[@]}" "${globals[@]/#/-G}" "$@" "$script"
    fi
    exec env "${environment[@]}" staprun "$@" "$(<module)" "${globals[@]}"
}

# await PATTERN PID: waits for a line of output, or for the process to end.
await() {
    until grep -qs -- "$1" "$results/out" || [[ ! -d /proc/$2 ]]; do
        sleep 0.1
    done
}

# The program is `workload --wait`, and the script begins with a heading in capitals.
attach() {
    local program tracer
    # shellcheck disable=SC2086 # the command is split into words, as stap splits it
    env "${environment[@]}" WORKLOAD_AWAITS_PROBE=1 $command &
    program=$!
    await '^waiting' "$program"
    trace -x "$program" &
    tracer=$!
    await '[A-Z]' "$tracer"
    [[ -d /proc/$tracer ]] || kill "$program"
    kill -USR1 "$program"
    await '^done' "$program"
    kill -TERM "$tracer"
    wait "$tracer" || return
    kill -USR1 "$program"
    wait "$program"
}

run() {
    local results=$TMPDIR/results/${1##*/}
    # shellcheck disable=SC1091
    cd "$1" && . ./job && [[ -s module ]] && mkdir -p "$results" || return
    if $attach; then
        attach
    elif $memgc; then
        through_memgc
    else
        (trace -c "$command")
    fi >>"$results/out" 2>>"$results/err"
    echo $? >"$results/status"
}

action=$1
shift
for folder; do
    case $action in
    compile) compile "$folder" ;;
    run) run "$folder" ;;
    esac
done
[[ $action == compile ]] || tar -c -C "$TMPDIR/results" .
