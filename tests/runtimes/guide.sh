#!/bin/bash
# Runs the commands of docs/ocaml.md, with the build tree standing in for /usr/local.
# shellcheck source=tests/support/tap.sh
. "$(dirname "$0")/../support/tap.sh"
# shellcheck source=tests/runtimes/support.sh
. "$SRCDIR/tests/runtimes/support.sh"

# blocks LANGUAGE: the guide's blocks of that language.
blocks() {
    sed -n "/^\`\`\`$1\$/,/^\`\`\`/{/^\`\`\`/!p}" "$SRCDIR/docs/ocaml.md" |
        sed -e "s|/usr/local/lib/memgc/camlgc.o|$camlgc|" -e "s|/usr/local/share/memgc|$SRCDIR/stap|" \
            -e "s|/usr/local/lib/memgc/libmemgc-preload.so|$preload|"
}

prepare() {
    built_with ENABLE_SDT || skip "built without probes"
    use_ocaml 4.13
    cat "$programs/sites.ml" - <<<'let () = work ()' >app.ml
}

# Here stap goes as far as finding the probes. stap-cases.sh runs such commands in full.
test_every_command_works() {
    prepare
    need stap
    ocamlopt -g -o app app.ml
    stub_kernel
    # shellcheck disable=SC2317 # the guide calls it
    stap() {
        local pass=(-p2)
        [[ $1 != -L ]] || pass=()
        command stap -r "$PWD/kernel" "${pass[@]}" "$@"
    }
    eval "$(blocks sh)" >out
    assert_match 'App.short_lived' out
    assert_match '^minor +[0-9]+ ' out
    assert_match '^process.*/libmemgc-preload.so"\).statement' out
    assert_match '^process.*/app"\).mark\("major_slice__entry"\) .arg1' out
    assert_match 'mark\("camlApp__work_[0-9]+"\).* provider camlfun' out
}

test_the_dune_recipe_links_the_probes_in() {
    prepare
    need dune
    echo '(lang dune 2.0)' >dune-project
    printf '%s\n' "$(blocks dune)" >./dune
    dune build --root . --profile release ./app.exe
    _build/default/app.exe
    memgc probes _build/default/app.exe >out
    assert_equal "$(grep -c 'provider camlgc' out)" 4
}

run_tests
