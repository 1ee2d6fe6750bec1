#!/bin/bash
# What `memgc stap` asks of stap, and what it refuses. stap.sh runs it for real.
# shellcheck source=tests/support/tap.sh
. "$(dirname "$0")/../support/tap.sh"
# shellcheck source=tests/tracers/figures.sh
. "$SRCDIR/tests/tracers/figures.sh"

leaks=$SRCDIR/stap/leaks.stp

# fake_stap LINE...: a stap that notes its arguments, and then runs these lines.
fake_stap() {
    built_with ENABLE_SDT || skip "built without probes"
    mkdir -p bin
    # shellcheck disable=SC2016
    printf '%s\n' '#!/bin/sh' 'printf "%s\n" "LD_PRELOAD=$LD_PRELOAD" "$@" >asked' "$@" >bin/stap
    chmod +x bin/stap
    PATH=$PWD/bin:$PATH
}

test_the_plain_command_survives_two_shells() {
    fake_stap
    assert_status 0 memgc stap -n --interval 1min -G rows=3 "$leaks" -- "$leaky" "it's \$a *" ''
    bash out
    assert_match '^LD_PRELOAD=/.*/libmemgc-preload.so$' asked
    assert_match '^-Ginterval_s=60$' asked
    assert_match '^-Grows=3$' asked
    eval "set -- $(grep -A 1 -x -- -c asked | tail -n 1)"
    assert_equal "$#|$1|$2|$3" "3|$leaky|it's \$a *|"
}

test_a_program_with_probes_of_its_own_gets_no_library() {
    fake_stap
    assert_status 0 memgc stap -n "$leaks" -- "$static" 1 1
    assert_match '^stap ' out
}

test_a_stap_that_never_attaches_has_failed_whatever_its_status() {
    fake_stap 'exit 0'
    assert_status 1 memgc stap "$leaks" -- "$static" 1 1
    assert_match 'stap failed' err
    assert_no_match minor_collections err
}

test_stap_is_ended_with_the_command_whose_status_is_kept() {
    fake_stap 'trap "echo totals; exit 0" TERM' 'echo "memgc: the probes are attached"' \
        'while sleep 0.05; do :; done'
    assert_status 2 memgc stap "$leaks" -- env "$shared" wrong
    assert_equal "$(<out)" totals
    assert_match '^LD_PRELOAD=.*/libmemgc\.so' asked
}

test_a_signal_ends_a_compilation() {
    fake_stap 'exec sleep 600'
    memgc stap "$leaks" -- "$static" 1 1 2>err &
    wait_until test -s asked
    kill -TERM $!
    wait $! && fail "it succeeded"
    assert_no_match minor_collections err
}

test_a_library_that_stap_would_not_find_is_named() {
    fake_stap
    mkdir 'a b'
    cp "$BUILDDIR"/runtime/.libs/libmemgc.so.? 'a b/libmemgc.so'
    LD_LIBRARY_PATH="$PWD/a b" assert_status 1 \
        memgc stap "$leaks" -- env LD_PRELOAD=libmemgc.so "$leaky" 1
    assert_match 'stap cannot trace .*a b/libmemgc.so: .* has a space' err
}

run_tests
