#!/bin/bash
# The commands of docs/tracers.md, with a folder that is laid out as /usr/local would be.
# shellcheck source=tests/support/tap.sh
. "$(dirname "$0")/../support/tap.sh"

vm=$SRCDIR/stap/stap-vm.sh

install_here() {
    built_with ENABLE_SDT || skip "built without probes"
    mkdir -p bin lib/memgc share/systemtap
    cp "$BUILDDIR/tools/memgc" bin/
    cp "$BUILDDIR/runtime/adapters/.libs/libmemgc-preload.so" lib/memgc/
    ln -s "$SRCDIR/stap" share/memgc
    ln -s "$SRCDIR/stap/tapset" share/systemtap/
    ln -s "$BUILDDIR/examples/demogc" prog
    PATH=$PWD/bin:$PATH
}

# The script exits with 125 if this machine cannot have the guest.
need_guest() {
    local status=0
    "$vm" --host true 2>err || status=$?
    ((status != 125)) || skip "$(tail -n 1 err)"
    assert_equal "$status" 0
}

# commands PATTERN: the lines of the guide's code that match.
commands() {
    awk '/^```/ { inside = !inside; next } inside' "$SRCDIR/docs/tracers.md" | grep -E -- "$1" |
        sed "s|/usr/local|$PWD|g"
}

test_every_command_has_a_test_here() {
    assert_equal "$(commands . | grep -cvE '^memgc (doctor|top|bpftrace|stap) |(^| )stap -|^sed ')" 0
}

test_doctor_and_top() {
    install_here
    commands '^memgc (doctor|top)' | bash -e >out
    assert_match "has memgc's probes" out
    assert_match '^prog .* exited with status 0' out
}

test_bpftrace_scripts_by_name() {
    install_here
    bpftrace -e 'BEGIN { exit(); }' || skip "bpftrace cannot run here"
    commands '^memgc bpftrace' | MEMGC_SEED=1 bash -e >out
    assert_match '^@pauses_ns\[minor\]: count 4,' out
    assert_match '^pauses of 500 us or more' out
    assert_match 'main;.* [0-9]+$' prog.folded
    assert_match '^@type_bytes\[[a-z]+\]: [0-9]+' out
    assert_status 2 memgc bpftrace pause -- ./prog
    assert_match "there is no script 'pause': the scripts are" err
}

# stap.sh runs the scripts. Here they go as far as finding their probes.
test_stap_resolves_each_command() {
    install_here
    need_guest
    commands '^memgc stap' | sed 's/^memgc stap/& -n/' | bash -e >plain
    { commands '(^| )stap -' | grep -v ^memgc && cat plain; } |
        sed 's/\bstap -/stap -p2 -/' | "$vm" --host bash -e >out 2>err
    assert_no_match . err
    assert_match 'libmemgc-preload.so' out
    XDG_DATA_DIRS=$PWD/share "$vm" --host stap -p2 -c ./prog -e 'probe memgc.sample { print(type) }'
}

test_the_cure_for_stap_4_8_is_what_makes_the_guest_work() {
    need_guest
    cp /usr/share/systemtap/runtime/stp_task_work.c .
    commands '^sed ' | sed 's|/usr/share/systemtap/runtime/||' | bash -e
    cmp stp_task_work.c "$("$vm" --host printenv SYSTEMTAP_RUNTIME)/stp_task_work.c"
}

run_tests
