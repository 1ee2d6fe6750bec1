#!/bin/bash
# memgc mark on C programs. tests/runtimes has the OCaml cases.
# shellcheck source=tests/support/tap.sh
. "$(dirname "$0")/../support/tap.sh"
# shellcheck source=tests/elf/programs.sh
. "$SRCDIR/tests/elf/programs.sh"

# squares [COMPILER-ARGUMENT...]: builds ./program, which prints 385.
squares() {
    [[ $(uname -m) == x86_64 ]] || skip "marks are for x86-64"
    cat >main.c <<'EOF'
#include <stdio.h>
static int square(int n) { return n * n; }
int sum_to(int n) { return n ? square(n) + sum_to(n - 1) : 0; }
int main(void) { return printf("%d\n", sum_to(10)) < 0; }
EOF
    compile -o program main.c "$@"
}

# The provider and name of each probe, according to readelf.
notes() {
    readelf -n "$1" | awk '$1 == "Provider:" { provider = $2 } $1 == "Name:" { print provider, $2 }'
}

test_the_copy_runs_and_only_its_header_differs() {
    local flags
    for flags in -pie -no-pie -static; do
        squares -fPIE "$flags"
        cp program before
        memgc mark -o marked program
        cmp program before
        cmp -i 64 -n $(($(stat -c %s program) - 64)) program marked
        assert_equal "$(./marked)" 385
        notes marked >list
        assert_match '^cfun square$' list
        assert_status 0 readelf -SW marked
        [[ ! -s err ]]
    done
}

test_bytes_between_sections_are_kept() {
    squares
    local gap
    gap=$(($(section_offset program .init) - 4))
    overwrite program "$gap" keep
    memgc mark -o marked program
    cmp -i "$gap" -n 4 program marked
}

test_gdb_stops_at_a_mark_and_reads_its_argument() {
    need gdb
    squares -fcf-protection
    memgc mark --match square -o marked program
    # shellcheck disable=SC2016 # gdb's variable
    gdb -q -batch -nx -ex 'break -probe-stap cfun:square' -ex 'ignore 1 3' -ex run \
        -ex 'print (int) $_probe_arg0' ./marked >out
    assert_match '^.1 = 7$' out
}

test_old_probes_are_kept_and_marking_twice_adds_nothing() {
    need_sdt
    squares
    program ''
    memgc mark --match main -o once program
    assert_equal "$(notes once)" $'test in_main\ncfun main'
    memgc mark -o twice once
    assert_equal "$(notes twice | grep -cE '^(cfun main|test in_main)$')" 2
    assert_equal "$(readelf -SW twice | grep -c '\.stapsdt')" 2
    memgc mark -o thrice twice
    cmp twice thrice
    ./thrice
}

test_patterns_choose_functions_and_one_that_matches_none_is_an_error() {
    squares
    memgc mark -m 'sq*' -m 'sum_t?' -m square -o marked program
    assert_equal "$(notes marked | sort)" $'cfun square\ncfun sum_to'
    cp marked before
    assert_status 1 memgc mark -m square -m sum -o marked program
    assert_match "no OCaml or C function matches 'sum'" err
    assert_status 1 memgc mark --only ocaml -o marked program
    assert_match 'no OCaml function' err
    cmp marked before
}

test_an_ocaml_name_matches_as_it_is_written_in_the_source() {
    ${CC:-cc} -x c -o program - <<<"void camlApp__f\$27_81(void) {} int main(void) {}"
    memgc mark -m "App.f'" -o marked program
    assert_match '^camlfun camlApp__f' <(notes marked)
}

test_a_stripped_file_gets_marks_for_what_it_exports() {
    squares -s -rdynamic
    memgc mark -m 's*' -o marked program
    assert_equal "$(notes marked)" 'cfun sum_to'
    squares -s
    assert_status 1 memgc mark -o marked program
    assert_match stripped err
}

test_the_input_is_never_the_output() {
    squares
    cp program before
    ln program hard
    ln -s program soft
    local output
    for output in program ./program hard soft; do
        assert_status 2 memgc mark -o "$output" program
        assert_match 'is the input' err
    done
    cmp program before
}

test_what_cannot_be_marked_is_refused_with_the_reason() {
    squares
    compile -c main.c
    cat program main.c >trailer
    cp program foreign
    overwrite foreign 18 '\xb7'
    local pair
    for pair in 'main.o:not an executable' 'trailer:data after' 'foreign:not for x86-64' \
        'main.c:not an ELF file'; do
        assert_status 1 memgc mark -o marked "${pair%%:*}"
        assert_match "${pair#*:}" err
    done
    assert_status 2 memgc mark program
    assert_status 2 memgc mark -o - program
    assert_status 1 memgc mark -o absent/marked program
    [[ ! -e marked ]]
}

test_standard_output_is_refused_under_any_name() {
    squares
    assert_status 2 memgc mark -o - program
    assert_status 2 memgc mark -o /dev/stdout program
    [[ ! -s out ]]
}

test_a_failed_write_leaves_nothing_behind() {
    squares
    mkdir folder
    (
        trap '' XFSZ
        ulimit -f $(($(stat -c %s program) / 1024 + 1))
        assert_status 1 memgc mark -o folder/marked program
    )
    assert_match 'cannot write' err
    assert_equal "$(ls -A folder)" ''
}

test_the_copy_is_not_setuid() {
    squares
    chmod 4750 program
    umask 022
    assert_status 0 memgc mark -o marked program
    assert_equal "$(stat -c %a marked)" 750
    assert_match setuid err
}

run_tests
