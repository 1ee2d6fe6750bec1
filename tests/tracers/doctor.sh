#!/bin/bash
# memgc doctor on real programs. machine_test.c has the faults of machines.
# shellcheck source=tests/support/tap.sh
. "$(dirname "$0")/../support/tap.sh"

# build NAME FLAG...
build() {
    echo 'int main(void) { return 0; }' >main.c
    ${CC:-cc} -o "$1" main.c "${@:2}"
}

test_recording_can_work_here() {
    TMPDIR=$PWD assert_status 0 memgc doctor
    assert_match '^memgc record: can work$' out
    assert_match '^memgc why: can work$' out
    assert_match '^bpftrace: can(not)? work$' out
    assert_match '^stap: can(not)? work$' out
    assert_equal "$(echo *)" "err out"
}

test_the_verdict_on_bpftrace_is_borne_out() {
    local verdict=cannot
    if bpftrace -e 'BEGIN { exit(); }'; then
        verdict=can
    fi
    memgc doctor >out
    assert_match "^bpftrace: $verdict work$" out
}

test_a_failed_trial_recording_is_reported() {
    mkdir small
    (
        trap '' XFSZ
        ulimit -f 0
        TMPDIR=$PWD/small memgc doctor || true
    ) | cat >out
    assert_match '^memgc record: cannot work$' out
    assert_match 'a trial recording failed' out
}

test_probes_are_found_in_a_program_and_in_its_library() {
    built_with ENABLE_SDT || skip "built without probes"
    memgc doctor "$BUILDDIR/tests/tracers/workload" >out
    assert_match "/workload has memgc's probes$" out
    memgc doctor "$BUILDDIR/tests/tracers/workload-shared" >>out
    assert_match "/workload-shared has memgc's probes, in /.*/libmemgc\.so" out
    assert_no_match 'problem: the program' out
}

test_a_libmemgc_without_probes_is_to_be_rebuilt() {
    need objcopy
    objcopy -R .note.stapsdt "$BUILDDIR/tests/tracers/workload" bare
    memgc doctor ./bare >out
    assert_match '^bpftrace: cannot work$' out
    assert_match 'cure: .*--enable-sdt' out
}

test_a_malloc_program_can_be_recorded_and_is_told_what_to_preload() {
    built_with ENABLE_SDT || skip "built without probes"
    build plain
    assert_status 0 memgc doctor ./plain
    assert_match '^memgc record: can work$' out
    assert_match '^stap: cannot work$' out
    test -e "$(sed -n 's/^ *LD_PRELOAD=//p' out | head -n 1)"
}

test_nothing_works_on_a_static_program() {
    need_flags -static
    build static -static
    assert_status 1 memgc doctor ./static
    assert_match 'statically linked' out
    assert_no_match ': can work|LD_PRELOAD=' out
}

test_a_setuid_program_cannot_be_recorded() {
    ((EUID == 0)) || skip "only root can give a file away"
    build raised
    chown 65534 raised
    chmod u+s raised
    assert_status 1 memgc doctor ./raised
    assert_match 'gains privileges' out
}

test_a_script_stands_for_its_interpreter() {
    echo '#!/bin/sh' >direct
    echo '#! /usr/bin/env sh' >indirect
    local name
    for name in ./direct ./indirect sh; do
        memgc doctor "$name" >out
        assert_match "^$(realpath /bin/sh) is linked dynamically" out
    done
}

test_what_is_no_program_is_named() {
    echo text >notes
    assert_status 1 memgc doctor notes
    assert_match 'notes: .*ELF' err
    assert_status 1 memgc doctor ./absent
    assert_match 'absent: No such file' err
    build main.o -c
    assert_status 1 memgc doctor main.o
    assert_status 2 memgc doctor one two
}

run_tests
