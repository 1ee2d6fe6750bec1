#!/bin/bash
# What `make install` leaves is whole, works by itself, and shows nothing but the public names.
# shellcheck source=tests/support/tap.sh
source "$(dirname "$0")/../support/tap.sh"
# shellcheck source=tests/package/installed.sh
source "$SRCDIR/tests/package/installed.sh"

# check_user_program COMPILER [LINKER-FLAG]: builds with pkg-config alone, runs, and records.
check_user_program() {
    use_installed_copy
    need memgc jq "${1%% *}"
    local flags
    flags=$(pkg-config --static --cflags --libs memgc memgc-record memgc-trace)
    if built_with ENABLE_SDT; then
        flags+=" -DENABLE_SDT"
    fi
    # shellcheck disable=SC2086 # these are lists of words
    $1 -O1 -g -Wall -Wextra -Werror "$SRCDIR/tests/package/user.c" -x none ${2-} $flags \
        -Wl,-Bdynamic -o user
    assert_equal "$(./user)" linked

    memgc record -o outside.ctf -- ./user
    MEMGC_TRACE=inside.ctf ./user
    for trace in outside.ctf inside.ctf; do
        memgc report --json --label phase=linking --heap minor $trace >report.json
        assert_match '"function": ?"new_link' report.json
        assert_between "$(jq .total_bytes report.json)" 9e6 23e6
    done
    if built_with ENABLE_SDT; then
        memgc probes ./user >listing
        assert_match 'minor_collection__entry' listing
        assert_match '"start"' listing
    fi
}

test_a_c_program_links_shared() {
    check_user_program "${CC:-cc} -std=c11"
    readelf --dynamic user >dynamic
    assert_match 'NEEDED.*\[libmemgc\.so\.0\]' dynamic
}

test_a_c_program_links_static() {
    check_user_program "${CC:-cc} -std=c11" -Wl,-Bstatic
    readelf --dynamic user >dynamic
    assert_no_match libmemgc dynamic
}

test_a_cxx_program_links_shared() {
    check_user_program "${CXX:-c++} -x c++"
}

test_a_cxx_program_links_static() {
    check_user_program "${CXX:-c++} -x c++" -Wl,-Bstatic
}

test_each_header_compiles_alone_as_c_and_as_cxx() {
    use_installed_copy
    local header flags=(-Wall -Wextra -Wpedantic -Werror -fsyntax-only "-I$prefix/include" -)
    for header in "$prefix"/include/memgc.h "$prefix"/include/memgc/*.h; do
        echo "#include \"$header\"
            int declaration;" | tee source.c | ${CC:-cc} -x c -std=c11 "${flags[@]}"
        ${CXX:-c++} -x c++ -std=c++11 "${flags[@]}" <source.c
    done
}

test_libraries_export_what_the_headers_declare_and_need_only_libc() {
    use_installed_copy
    local library
    grep -rhoE '\bmemgc_\w+\(' "$prefix/include" | tr -d '(' >declared
    # These two are how the libraries find each other.
    printf '%s\n' memgc_record_sink memgc_record_host_1 >>declared
    for library in "$LD_LIBRARY_PATH"/libmemgc{,-record,-trace}; do
        nm --dynamic --defined-only "$library.so" | awk '$2 != "A" { print $3 }' >exported
        assert_match '^memgc_.*@@MEMGC' exported
        assert_equal "$(sed 's/@.*//' exported | grep -vxFf declared)" ""
        nm --extern-only --defined-only "$library.a" | awk 'NF == 3 { print $3 }' >exported
        assert_equal "$(grep -vxFf declared -e _.stapsdt.base exported)" ""
    done
    for library in "$LD_LIBRARY_PATH"/{libmemgc*,memgc/*}.so; do
        assert_equal "$(readelf --dynamic "$library" | grep NEEDED | grep -v 'libc\.so\|ld-linux')" ""
    done
}

test_uninstall_leaves_no_file() {
    use_installed_copy
    cp -a "$stage/root" copy
    make_in_build uninstall DESTDIR="$PWD/copy"
    assert_equal "$(find copy ! -type d)" ""
}

run_tests
