# shellcheck shell=bash
# OCaml and Boehm programs under real stap. tests/tracers/stap.sh runs these in its guest.
# shellcheck source=tests/runtimes/support.sh
. "$SRCDIR/tests/runtimes/support.sh"

# The runtime prints its counters as it exits.
verbose=OCAMLRUNPARAM=v=0x400

# Builds ./program.
demogc_with_probes() {
    built_with ENABLE_SDT || skip "built without probes"
    ocaml_program demogc.ml -cclib "$camlgc"
}

# for_ocaml SCRIPT: one of the collector's two first scripts, with OCaml's names.
for_ocaml() {
    sed -e 's/"memgc"/"camlgc"/' -e "s/\"demogc\").mark(\"loop\")/\"camlfun\").mark(\"${loop:-}\")/" \
        "$SRCDIR/tests/tracers/$1" >script.stp
}

assert_lines_agree_with_the_runtime() {
    local minors
    minors=$(figure minor_collections err)
    assert_between "$minors" 1 1000
    assert_equal "$(grep -c '^camlgc.minor_collection__entry: allocated words = ' out)" "$minors"
    assert_equal "$(awk '/^camlgc.minor_collection__return: promoted/ { sum += $NF } END { print sum }' out)" \
        "$(figure promoted_words err)"
}

a_script_sees_each_minor_collection() {
    demogc_with_probes
    for_ocaml minor-words.stp
    under_stap "$verbose" -c ./program script.stp
    assert_lines_agree_with_the_runtime
}
on_each_ocaml a_script_sees_each_minor_collection 5.3

a_script_counts_the_turns_between_collections() {
    demogc_with_probes
    memgc mark --only ocaml -o marked program
    local loop
    loop=$(nm marked | grep -o 'camlDemogc[._]*loop_[0-9]*')
    for_ocaml minor-iterations.stp
    under_stap "$verbose" "-Eglobal all probe process.provider(\"camlfun\").mark(\"$loop\") { all++ }" \
        '-Eprobe end { println("turns ", all) }' -c ./marked script.stp
    assert_lines_agree_with_the_runtime
    assert_equal "$(grep -c '^Hit minor GC' out)" "$(figure minor_collections err)"
    assert_equal "$(figure turns)" 1025
}
on_each_ocaml a_script_counts_the_turns_between_collections

test_memgc_stp_watches_an_unmodified_OCaml_program() {
    use_ocaml 4.13
    ocaml_program sites.ml single.ml
    under_stap "LD_PRELOAD=$preload" -c ./program "$SRCDIR/stap/memgc.stp"
    assert_equal "$(figure 'minor collections')" "$(figure minors)"
    assert_equal "$(figure 'words allocated')" "$(figure allocated)"
    assert_equal "$(figure 'words promoted')" "$(figure promoted)"
    assert_between "$(figure 'major slices')" 10 1000
}

test_memgc_stp_watches_an_unmodified_Boehm_program() {
    boehm_program program
    under_stap "LD_PRELOAD=$preload" -c ./program "$SRCDIR/stap/memgc.stp"
    assert_between "$(figure collections)" 2 1000
    assert_equal "$(figure 'major collections')" "$(figure collections)"
    assert_equal "$(figure 'major slices')" "$(figure collections)"
}
