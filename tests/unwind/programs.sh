#!/bin/bash
# The unwinder in whole programs, linked in several ways.
# shellcheck source=tests/support/tap.sh
. "$(dirname "$0")/../support/tap.sh"

objects=("$BUILDDIR"/tests/unwind/{program,oracle}.o)

# link FLAG...: makes ./program from the objects that make built.
link() {
    # shellcheck disable=SC2086 # the compiler may be several words
    ${CXX:-c++} -pthread "$@" -o program "${objects[@]}" "$BUILDDIR/runtime/.libs/libunwinder.a"
}

# check_reloading FLAG...: loads plug-ins that differ in nothing but the size of a frame.
check_reloading() {
    local bytes
    for bytes in 256 512; do
        # shellcheck disable=SC2086
        ${CC:-cc} -O2 -fomit-frame-pointer -fPIC -shared -DFRAME_BYTES="$bytes" "$@" \
            -o "$bytes.so" "$SRCDIR/tests/unwind/plugin.c"
    done
    "$BUILDDIR/tests/unwind/program" ./256.so ./512.so ./256.so ./512.so >addresses
    (($(sort -u addresses | wc -l) < 4)) || skip "the loader did not use an address again"
}

test_agrees_with_libgcc_in_cxx_and_during_exceptions() {
    "$BUILDDIR/tests/unwind/program"
}

test_forgets_a_library_whose_addresses_another_takes() {
    check_reloading -Wl,--build-id
}

test_forgets_such_a_library_that_has_no_build_id() {
    check_reloading -Wl,--build-id=none
}

test_works_in_a_static_program() {
    need_flags -static -l:libstdc++.a
    link -static
    ./program
}

test_works_in_a_static_position_independent_program() {
    need_flags -static-pie -l:libstdc++.a
    link -static-pie
    ./program
}

test_gives_valgrind_nothing_to_report() {
    need valgrind
    link -Wl,--strip-debug
    valgrind -q --error-exitcode=1 --read-inline-info=no ./program
}

run_tests
