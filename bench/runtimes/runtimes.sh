#!/bin/bash
# What recording costs the OCaml compiler, and how well it estimates that and guile.
# shellcheck source=bench/measure.sh
. "$(dirname "$0")/../measure.sh"

cd "$SCRATCH"

# samples_in FILTER...: how many samples of the file `trace` pass the filter.
samples_in() {
    memgc report --json "$@" trace | jq '[.sites[].samples] | add // 0'
}

compile=(ocamlopt.opt -w -a -c real.ml)

ocaml_estimate() {
    local words samples
    cp "$(ocamlopt -where)/camlinternalFormat.ml" real.ml
    words=$(OCAMLRUNPARAM=v=0x400 "${compile[@]}" 2>&1 | awk '$1 == "allocated_words:" { print $2 }')
    memgc record -o trace -- "${compile[@]}"
    samples=$(($(samples_in --heap minor) + $(samples_in --heap major)))
    result "estimated words over the runtime's own count" %.3f "$samples * 10000 / $words"
    result "  that error, in standard deviations" %.2f \
        "sqrt(($samples - $words / 10000) ^ 2 / $samples)" '< 1.96'
    rm trace*
}

# Samples shift the collector's schedule, which moves any one figure by a point or two.
ocaml_instructions() {
    local name plain recorded all_plain=0 all_recorded=0
    for name in camlinternalFormat format scanf ephemeron hashtbl map; do
        cp "$(ocamlopt -where)/$name.ml" real.ml
        plain=$(instructions "${compile[@]}")
        recorded=$(instructions memgc record -o trace -- "${compile[@]}")
        rm trace*
        result "extra instructions on $name.ml" %.2f%% "100 * ($recorded / $plain - 1)"
        all_plain=$((all_plain + plain)) all_recorded=$((all_recorded + recorded))
    done
    result "extra instructions on all six" %.2f%% "100 * ($all_recorded / $all_plain - 1)" '< 3'
}

guile_compiler() {
    local total samples
    heading "guile, compiling ice-9/format.scm"
    total=$(memgc record -o trace -- guile --no-auto-compile -c "(use-modules (system base compile))
        (compile-file (%search-load-path \"ice-9/format\") #:output-file \"format.go\")
        (display (assq-ref (gc-stats) 'heap-total-allocated))")
    samples=$(samples_in --type .)
    result "libgc's own total, MB" %.0f "$total / 1e6"
    result "error of the estimated bytes" %.2f%% "100 * sqrt(($samples * 80000 / $total - 1) ^ 2)" '< 5'
}

if have jq && have ocamlopt.opt; then
    heading "ocamlopt.opt $(ocamlopt -version), compiling its standard library, at the default rate"
    ocaml_estimate
    if have valgrind; then
        ocaml_instructions
    fi
fi
if have jq && have guile; then
    guile_compiler
fi
