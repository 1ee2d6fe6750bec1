#!/bin/bash
# The tapset, the scripts and the manual agree with sdt/probes.def.
# shellcheck source=tests/support/tap.sh
. "$(dirname "$0")/../support/tap.sh"

definitions=$SRCDIR/sdt/probes.def
tapset=$SRCDIR/stap/tapset/memgc.stp
manual=$SRCDIR/man/memgc-probes.7

# arguments [AWK-OPTION...] DEFINITIONS [SCRIPT...]
arguments() {
    awk -f "$SRCDIR/tests/tracers/arguments.awk" "$@"
}

test_the_tapset_names_every_argument_of_every_probe() {
    arguments -v complete=1 "$definitions" "$tapset"
}

test_the_scripts_read_the_arguments_that_they_mean_to() {
    arguments "$definitions" "$SRCDIR"/stap/*.stp "$SRCDIR"/stap/*.bt
}

test_the_manual_gives_every_probe_with_its_arguments_in_order() {
    sed -nE 's/^\.It Fn //p' "$manual" | diff - <(arguments -v list=1 "$definitions")
}

test_the_manual_names_every_alias_and_script() {
    local name
    for name in $(grep -oE '^probe memgc[a-z._]+' "$tapset" | cut -d ' ' -f 2) \
        $(basename -a "$SRCDIR"/stap/*.stp); do
        assert_match " ${name//./\\.}( |$)" "$manual"
    done
}

test_every_script_has_a_twin_a_usage_header_and_a_place_in_the_help() {
    local script name
    for script in "$SRCDIR"/stap/*.stp; do
        name=$(basename "$script" .stp)
        assert_match "^#   stap .*-c ./prog .*$name.stp" "$script"
        assert_match "^#   stap .*-x PID .*$name.stp" "$script"
        assert_match "^//   memgc bpftrace .*$name -- " "${script%.stp}.bt"
        assert_match "SCRIPT_NAMES .*[\" ]${name}[\", ]" "$SRCDIR/tools/tracers/script.h"
    done
}

test_a_change_to_the_definitions_is_noticed() {
    sed 's/promoted_words, uint64_t duration_ns/duration_ns, uint64_t promoted_words/' \
        "$definitions" >swapped.def
    assert_status 1 arguments swapped.def "$SRCDIR/stap/pauses.stp" "$SRCDIR/stap/pauses.bt"
    assert_match 'pauses.stp:[0-9]+: duration_ns is not argument 2 of minor_collection__return' out
    assert_match 'pauses.bt:[0-9]+: duration_ns is not argument 2 of minor_collection__return' out

    sed 's/^PROBE(promotion/PROBE(tenure/' "$definitions" >renamed.def
    assert_status 1 arguments -v complete=1 renamed.def "$tapset"
    assert_match 'there is no probe promotion' out
    assert_match 'new_address of tenure is missing' out
}

run_tests
