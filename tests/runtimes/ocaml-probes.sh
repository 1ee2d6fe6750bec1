#!/bin/bash
# The camlgc probes and the camlfun marks, as gdb sees them. stap-cases.sh has real stap.
# shellcheck source=tests/support/tap.sh
. "$(dirname "$0")/../support/tap.sh"
# shellcheck source=tests/runtimes/support.sh
. "$SRCDIR/tests/runtimes/support.sh"

collection_probes=(camlgc:{minor_collection,major_slice}__{entry,return})

need_probes() {
    built_with ENABLE_SDT || skip "built without probes"
}

assert_probes_agree_with_the_runtime() {
    assert_equal "$(hits minor_collection__entry)" "$(figure minors)"
    assert_equal "$(hits minor_collection__return)" "$(figure minors)"
    assert_equal "$(hits minor_collection__entry 1)" "$(figure allocated)"
    assert_equal "$(hits minor_collection__return 3)" "$(figure allocated)"
    assert_equal "$(hits minor_collection__return 1)" "$(figure promoted)"
    assert_equal "$(awk '/^minor.*return/ { heap = $5 } END { print heap }' hits)" "$(figure heap)"
    assert_equal "$(awk '/^minor.*entry/ { print $3 }' hits)" "$(seq "$(figure minors)")"
    assert_between "$(hits major_slice__return)" 10 1000
    assert_equal "$(hits major_slice__entry)" "$(hits major_slice__return)"
}

preloaded_probes_add_up_to_quick_stat() {
    ocaml_program sites.ml single.ml
    under_gdb "${collection_probes[@]}" -- "LD_PRELOAD=$preload" ./program
    assert_probes_agree_with_the_runtime
    "$(realpath program)" | diff - out
}
on_each_ocaml preloaded_probes_add_up_to_quick_stat

linked_probes_add_up_to_quick_stat_even_beside_the_preload() {
    need_probes
    ocaml_program sites.ml single.ml -cclib "$camlgc"
    under_gdb "${collection_probes[@]}" -- "LD_PRELOAD=$preload" ./program
    assert_probes_agree_with_the_runtime
}
on_each_ocaml linked_probes_add_up_to_quick_stat_even_beside_the_preload

# The main domain sleeps through most of this, so another thread collects on its behalf.
probes_add_up_over_domains() {
    need_probes
    ocaml_program sites.ml domains.ml -cclib "$camlgc"
    under_gdb camlgc:minor_collection__return -- OCAMLRUNPARAM=s=1M ./program
    assert_equal "$(hits minor_collection__return 1)" "$(figure promoted)"
    assert_equal "$(hits minor_collection__return 3)" "$(figure allocated)"
}
on_each_ocaml probes_add_up_over_domains '5.*'

# 11.1 million words give 222 samples, give or take 15. Memprof has a fixed seed.
test_the_sample_probe_needs_no_recorder() {
    use_ocaml 4.13
    ocaml_program -g sites.ml single.ml
    under_gdb camlgc:sample -- "LD_PRELOAD=$preload" MEMGC_RATE=2e-5 ./program
    assert_near "$(hits sample 2)" 222 30
    assert_equal "$(awk '{ print $5 }' hits | sort -u)" 50000
    assert_equal "$(awk '{ print $2 }' hits | sort -nu | tail -n 1)" 1000
}

a_mark_sees_every_turn_of_a_loop() {
    need gdb
    ocaml_program demogc.ml
    strip program
    memgc mark --match Demogc.loop -o marked program
    memgc probes marked >list
    assert_equal "$(grep -c 'provider camlfun' list)" 1
    local mark
    mark=$(sed -n 's/.*mark("\(.*\)").*provider camlfun/\1/p' list)
    # shellcheck disable=SC2016 # gdb's variable
    gdb -q -batch -nx -ex "break -probe-stap camlfun:$mark" -ex run -ex 'print $_probe_arg0 / 2' \
        -ex 'continue 5000' -ex 'info breakpoints' ./marked >out
    assert_match '^.1 = 1024$' out
    assert_match 'already hit 1025 times' out
}
on_each_ocaml a_mark_sees_every_turn_of_a_loop

# Every instruction that a self tail call jumps to must have the mark.
marks_follow_each_prologue_in_the_compiler() {
    need objdump
    memgc mark --match 'Stdlib.Map.*' --match 'Stdlib.List.*' -o marked "$(command -v ocamlopt.opt)"
    assert_equal "$(./marked -version)" "$(ocamlopt -version)"
    memgc probes -v --no-libraries marked | awk '/^ / { print substr($1, 3) }' | sort -u >marks
    assert_between "$(wc -l <marks)" 100 1000
    objdump -d --no-show-raw-insn --start-address="0x$(head -n 1 marks)" \
        --stop-address="0x$(tail -n 1 marks)" marked >code
    awk '/^[0-9a-f]+ <camlStdlib__(Map|List)[._].*_[0-9]+[@>]/ { in_prologue = 1; next }
         in_prologue && !/lea .*\(%rsp\),%r10|cmp .*\(%r14\),%r10|jb |push +%rbp|%rsp,%rbp|sub .*,%rsp/ {
             in_prologue = 0; sub(":", "", $1); print $1 }' code | sort -u >expected
    assert_between "$(wc -l <expected)" 100 1000
    assert_equal "$(comm -13 marks expected)" ''
}
on_each_ocaml marks_follow_each_prologue_in_the_compiler '@(4.13|5.*)'

test_memgc_probes_lists_what_stap_does() {
    need stap
    need_probes
    use_ocaml 4.13
    ocaml_program demogc.ml -cclib "$camlgc"
    memgc mark --match 'Demogc.*' -o marked program
    stub_kernel
    stap -r "$PWD/kernel" -L 'process("./marked").mark("*")' | sort >expected
    assert_equal "$(grep -cE 'mark\("(minor_collection|major_slice)__(entry|return)' expected)" 4
    assert_match 'mark\("camlDemogc__loop_[0-9]+"\)' expected
    memgc probes --no-libraries marked | sed 's/ #.*//' | sort | diff expected -
}

run_tests
