#!/bin/bash
# memgc record on OCaml programs. Memprof has a fixed seed, and the margins are 5 standard
# deviations or more.
# shellcheck source=tests/support/tap.sh
. "$(dirname "$0")/../support/tap.sh"
# shellcheck source=tests/runtimes/support.sh
. "$SRCDIR/tests/runtimes/support.sh"

export MEMGC_SEED=1

# What one call of Sites.work allocates at each site.
young_bytes=64000000 kept_bytes=6400000 old_bytes=16000000

record() {
    assert_status 0 memgc record -o trace --rate 1e-3 "$@"
}

line_of() {
    grep -n "(\* $1 \*)" sites.ml | cut -d : -f 1
}

# assert_work TIMES: the trace has the allocations of that many calls of Sites.work.
assert_work() {
    report allocated
    assert_near "$(site allocated short_lived)" $(($1 * young_bytes)) 6
    assert_near "$(site allocated large)" $(($1 * old_bytes)) 12
}

allocations_promotions_deaths_and_pauses_are_recorded() {
    ocaml_program -g sites.ml single.ml
    record ./program
    assert_no_match warning err
    assert_work 1
    report innermost --site innermost
    assert_equal "$(site innermost '^Sites.short_lived$' line)" "$(line_of young)"
    assert_equal "$(site innermost '^Sites.large$' line)" "$(line_of old)"
    assert_equal "$(site innermost '^Sites.inlined$' line)" "$(line_of inlined)"
    assert_equal "$(jq -r '.sites[0].file' allocated.json)" sites.ml
    memgc dump trace >events
    assert_match ' Sites.work@[^ ]* Sites.long_lived@[^ ]* Sites.inlined@sites.ml:8:52-77$' events

    local view
    for view in live promoted; do
        report "$view" --by "$view"
        assert_near "$(site "$view" inlined)" "$kept_bytes" 18
        assert_between "$(site "$view" 'short_lived|large')" 0 20000
    done

    # The heap's own memory is not counted again.
    assert_equal "$(jq -c '[.mappings.sites[].function]' allocated.json)" '[]'
    report external --heap external
    assert_between "$(jq .total_bytes external.json)" 0 $((young_bytes / 20))

    memgc pauses --json --limit 1000 trace >pauses.json
    assert_equal "$(jq .kinds.minor.count pauses.json)" "$(figure minors)"
    assert_between "$(jq .kinds.slice.count pauses.json)" 10 1000
    assert_equal "$(jq '[.kinds.minor.longest[].promoted_bytes] | add / 8' pauses.json)" \
        "$(figure promoted)"

    assert_equal "$(jq '[.kinds[].total_ns] | add' pauses.json)" "$(jq .paused_ns pauses.json)"

    # Each pause is blamed on its own promotions: 16,000 words give 16 samples or so.
    assert_equal "$(jq '[.kinds.minor.longest[] | select(.promoted_bytes > 128000 and .sites == [])]
                        + [.kinds.slice.longest[].sites[]] | length' pauses.json)" 0
}
on_each_ocaml allocations_promotions_deaths_and_pauses_are_recorded

test_code_without_debugging_information_has_its_symbols() {
    use_ocaml 4.13
    ocaml_program sites.ml single.ml
    record ./program
    assert_work 1
}

threads_a_fork_and_compaction_are_followed() {
    ocaml_program -g -I +unix -I +threads unix.cmxa threads.cmxa sites.ml threaded.ml
    record ./program
    mv trace.* child
    assert_work 2
    report live --by live
    assert_near "$(site live inlined)" $((2 * kept_bytes)) 13
    report threads --group thread --focus Sites.work
    assert_equal "$(jq '.sites | length' threads.json)" 2

    mv child trace
    assert_work 1
}
on_each_ocaml threads_a_fork_and_compaction_are_followed

domains_and_effects_are_followed() {
    ocaml_program -g sites.ml domains.ml
    record ./program
    assert_work 4
    report live --by live
    assert_between "$(site live 'short_lived|large')" 0 20000
    report threads --group thread --focus Sites.work
    assert_equal "$(jq '.sites | length' threads.json)" 4
    memgc dump --extra trace | sed -n 's/.* pause .*promoted_words=\([0-9]*\).*/\1/p' >promoted
    assert_equal "$(jq -s add promoted)" "$(figure promoted)"
}
on_each_ocaml domains_and_effects_are_followed '5.*'

a_program_that_uses_Memprof_gets_it() {
    ocaml_program -g sites.ml own_memprof.ml
    local argument
    for argument in stop-first ''; do
        ./program $argument >expected
        assert_match '^millions of words: 11$' expected
        record ./program $argument
        diff expected out
        assert_equal "$(grep -c 'uses Gc.Memprof itself' err)" 1
    done
    assert_work 1
}
on_each_ocaml a_program_that_uses_Memprof_gets_it

domains_may_race_for_Memprof() {
    ocaml_program -g racing_memprof.ml
    for _ in 1 2 3; do
        record --rate 1e-2 ./program
        assert_equal "$(<out)" "done"
    done
}
on_each_ocaml domains_may_race_for_Memprof '5.*'

test_pauses_are_recorded_where_code_may_not_be_written() {
    use_ocaml 4.13
    ocaml_program -g sites.ml own_memprof.ml
    cat >harden.c <<'EOF'
#include <sys/prctl.h>
#include <unistd.h>
int main(int argc, char **argv)
{
    enum { SET_MDWE = 65, REFUSE_EXEC_GAIN = 1 };
    return prctl(SET_MDWE, REFUSE_EXEC_GAIN, 0L, 0L, 0L) || (argc > 1 && execv(argv[1], argv + 1));
}
EOF
    cc -o harden harden.c
    ./harden || skip "the kernel lacks PR_SET_MDWE"
    record ./harden ./program
    ./program | diff - out
    assert_match 'only the pauses' err
    assert_between "$(memgc pauses --json trace.* | jq .kinds.minor.count)" 50 200
}

# A sample needs stack too, and in OCaml 4 only OCaml code survives running out of it.
a_stack_overflow_is_still_an_exception() {
    ocaml_program -g overflow.ml
    ulimit -s 256
    OCAMLRUNPARAM=l=32k record --rate 1e-2 ./program
    assert_equal "$(<out)" recovered
}
on_each_ocaml a_stack_overflow_is_still_an_exception

bytecode_gets_its_pauses_and_a_message() {
    cp "$programs"/*.ml .
    ocamlc -o program sites.ml single.ml
    record ocamlrun ./program
    assert_match 'OCaml bytecode' err
    assert_equal "$(memgc pauses --json trace | jq .kinds.minor.count)" "$(figure minors)"
}
on_each_ocaml bytecode_gets_its_pauses_and_a_message '@(4.13|5.*)'

test_a_bigarray_is_counted_once() {
    use_ocaml 4.13
    echo 'let () = for _ = 1 to 100 do
            ignore (Bigarray.(Array1.create char c_layout 1_000_000)) done' >arrays.ml
    ocaml_program -g arrays.ml
    record ./program
    report allocated
    assert_near "$(jq .total_bytes allocated.json)" 100000000 5
}

the_compiler_gives_the_same_object_and_its_own_count() {
    cp "$(ocamlopt -where)/scanf.ml" real.ml
    OCAMLRUNPARAM=v=0x400 ocamlopt.opt -w -a -c real.ml 2>counters
    mv real.o expected.o
    assert_status 0 memgc record -o trace -- ocamlopt.opt -w -a -c real.ml
    cmp real.o expected.o

    report allocated
    assert_between "$(jq '[.sites[].function | select(test("^(Typecore|Ctype|Env)[.]"))] | length' \
        allocated.json)" 5 1000
    local samples expected
    samples=$(($(bytes_in_ocaml_heap) / 80000))
    expected=$(($(figure allocated_words counters) / 10000))
    assert_between $(((samples - expected) ** 2)) 0 $((25 * expected))
}
on_each_ocaml the_compiler_gives_the_same_object_and_its_own_count

run_tests
