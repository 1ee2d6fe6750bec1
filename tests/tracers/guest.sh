# shellcheck shell=bash
# Tests under real stap, which share one boot of the guest.
#
# Each test runs twice. In the rehearsal it gets as far as its one call of under_stap, which leaves
# a job. Then the jobs' modules are compiled here, on every core, and the guest runs them all. In the
# second run under_stap hands over the job's output, and the test goes on to its assertions.

vm=$SRCDIR/stap/stap-vm.sh

# under_stap [VAR=VALUE...] [--attach] [--whole|--memgc] [-G GLOBAL=VALUE]
#            [OPTION...] -c COMMAND SCRIPT
#
# Leaves what stap and the command wrote in the files `out` and `err`. Other options go to stap, and
# are one word each. With --attach, the command is started first, as `workload --wait` expects, and
# stap gets -x PID. staprun loads the module, unless --whole asks for stap itself, which is slower.
# That is for root alone: stap's cache is keyed by user, and the guest's root would compile again.
# --memgc has `memgc stap` run the script, and is for root alone too.
under_stap() {
    built_with ENABLE_SDT || skip "built without probes"
    [[ -z $no_guest ]] || skip "$no_guest"
    [[ " $* " != *" --memgc "* ]] || ((EUID == 0)) || skip "memgc stap in the guest needs root here"
    local job=$jobs/${PWD##*/}
    if [[ $PWD == "$job" ]]; then
        write_job "$@" >job
        exit 0
    fi
    [[ -s $job/module ]] || fail "stap built no module: $(cat "$job/rehearsal" "$job/compiler")"
    [[ -e $job/status ]] || fail "the guest did not get this far: $(<"$jobs/guest.log")"
    cp "$job/out" "$job/compiler" .
    cat "$job/compiler" "$job/err" >err
    [[ $(<"$job/status") == 0 ]] || fail "stap exited with $(<"$job/status"): $(<err)"
}

# shellcheck disable=SC2034 # guest-job.sh reads the variables
write_job() {
    local environment=() options=() globals=() attach=false whole=false memgc=false command script
    while (($# > 1)); do
        case $1 in
        --attach) attach=true ;;
        --whole) ((EUID != 0)) || whole=true ;;
        --memgc) memgc=true ;;
        -G) globals+=("$2") && shift ;;
        -c) command=$2 && shift ;;
        -*) options+=("$1") ;;
        *) environment+=("$1") ;;
        esac
        shift
    done
    script=$1
    declare -p environment options globals attach whole memgc command script
}

rehearse() {
    local name
    for name in $(compgen -A function test_ | grep -E -- "${ONLY:-.}"); do
        mkdir "$jobs/$name"
        (
            set -e
            cd "$jobs/$name"
            "$name"
        ) >"$jobs/$name/rehearsal" 2>&1 </dev/null
    done
}

run_jobs() {
    local job=$SRCDIR/tests/tracers/guest-job.sh folders
    mapfile -t folders < <(find "$jobs" -mindepth 2 -maxdepth 2 -name job -printf '%h\n' | sort)
    ((${#folders[@]} > 0)) || return 0

    # The first module also fills stap's cache of facts about the kernel, for the others.
    "$vm" --host bash "$job" compile "${folders[0]}"
    printf '%s\0' "${folders[@]:1}" |
        "$vm" --host xargs -0 -r -n 1 -P "$(nproc)" bash "$job" compile
    "$vm" bash "$job" run "${folders[@]}" | tar -x -C "$jobs"
}

run_tests_with_guest() {
    jobs=$(realpath "$(mktemp -d)")
    no_guest=
    if built_with ENABLE_SDT; then
        "$vm" --host true 2>"$jobs/guest.log"
        # That status says that this machine cannot have the guest. Any other fault fails the tests.
        (($? != 125)) || no_guest=$(tail -n 1 "$jobs/guest.log")
    fi
    rehearse
    run_jobs >"$jobs/guest.log" 2>&1
    run_tests
    rm -rf "$jobs"
}
