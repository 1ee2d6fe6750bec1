#!/bin/bash
# A missing dependency stops configure with the name of its package.
# shellcheck source=tests/support/tap.sh
source "$(dirname "$0")/../support/tap.sh"

test_enable_sdt_without_the_header_names_the_package() {
    assert_status 1 "$SRCDIR/configure" --enable-sdt ac_cv_header_sys_sdt_h=no
    assert_match 'install systemtap-sdt-dev \(Debian\) or systemtap-sdt-devel \(Fedora\)' err
}

test_a_missing_library_names_its_package() {
    assert_status 1 "$SRCDIR/configure" PKG_CONFIG_LIBDIR="$PWD"
    assert_match 'install libdw-dev \(Debian\) or elfutils-devel \(Fedora\)' err
}

run_tests
