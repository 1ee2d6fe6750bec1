#!/bin/bash
# Names from real programs, built, split and stripped in the usual ways.
# shellcheck source=tests/support/tap.sh
. "$(dirname "$0")/../support/tap.sh"

unset DEBUGINFOD_URLS MEMGC_DEBUGINFOD MEMGC_DEBUG_PATH
source_file=$SRCDIR/tests/symbols/inlined.c

# build FLAG...: makes ./program, and leaves the offsets that it prints in ./offsets.
build() {
    local compiler=${CC:-cc}
    [[ $source_file == *.c ]] || compiler=${CXX:-c++}
    # shellcheck disable=SC2086 # the compiler may be several words
    $compiler -O2 -fPIE -pie -rdynamic -Wl,--build-id -I"$SRCDIR" "$@" -o program "$source_file"
    ./program >offsets
}

# resolve [BUILD-ID]: leaves the frames in ./out, and the warnings in ./err.
resolve() {
    "$BUILDDIR/tests/symbols/resolve" "$PWD/program" "$@" <offsets >out 2>err
}

build_id() {
    readelf -n program | awk '/Build ID/ { print $3 }'
}

full_frames() {
    local name line
    for name in innermost middle exported unexported; do
        line=$(grep -n "line of $name" "$source_file")
        printf '%s\t%s:%s\n' "$name" "$(realpath -s "$source_file")" "${line%%:*}"
    done
}

assert_full_frames() {
    assert_equal "$(<out)" "$(full_frames)"
    assert_equal "$(<err)" ""
}

# split_off FILE: moves the program's debug information and symbols into FILE.
split_off() {
    mkdir -p "$(dirname "$1")"
    objcopy --only-keep-debug --compress-debug-sections program "$1"
    strip program
}

assert_stripped_frames() {
    assert_equal "$(cut -f 1 out | xargs)" "exported program+0x$(tail -n 1 offsets)"
}

test_inlined_calls_are_frames_with_their_own_lines() {
    local version
    for version in 4 5; do
        build -gdwarf-$version
        resolve "$(build_id)"
        assert_full_frames
    done
}

test_clang_needs_no_address_table() {
    need clang
    CC=clang build -g
    resolve
    assert_full_frames
}

test_split_dwarf_is_followed() {
    need gcc
    CC=gcc build -g -gsplit-dwarf
    resolve
    assert_full_frames
}

test_without_dwarf_the_symbol_table_gives_names() {
    build
    resolve
    assert_equal "$(<out)" "$(printf '%s\t%s:0\n' exported "$PWD/program" unexported "$PWD/program")"
}

test_stripped_code_is_module_and_offset_and_not_its_neighbour() {
    build -s
    resolve
    assert_stripped_frames
}

test_a_debug_file_is_found_by_build_id_even_once_the_program_is_gone() {
    build -g
    local id
    id=$(build_id)
    split_off "debug/.build-id/${id:0:2}/${id:2}.debug"
    export MEMGC_DEBUG_PATH=/nonexistent::$PWD/debug
    resolve
    assert_full_frames
    rm program
    resolve "$id"
    assert_full_frames
}

test_a_debug_link_is_followed_and_checked() {
    local style
    for style in sha1 none; do
        build -g -Wl,--build-id=$style
        split_off .debug/program.debug
        objcopy --add-gnu-debuglink=.debug/program.debug program
        resolve
        assert_full_frames

        mkdir "other-$style"
        (cd "other-$style" && build -g -O1 -Wl,--build-id=$style && split_off ../.debug/program.debug)
        resolve
        assert_stripped_frames
    done
}

test_what_dwz_has_moved_out_is_found() {
    need dwz gcc
    CC=gcc build -g
    cp program twin
    dwz -m common.debug -r program twin
    resolve
    assert_full_frames
}

test_a_supplementary_file_is_read_or_reported() {
    need dwz gcc
    [[ $(dwz --help 2>&1) == *--dwarf-5* ]] || skip "dwz is too old"
    CC=gcc build -g
    cp program twin
    dwz -5 -m common.debug -r program twin
    resolve
    assert_full_frames
    rm common.debug
    resolve
    assert_match 'debug_sup' err
    assert_equal "$(cut -f 1 out | xargs)" "exported unexported"
}

test_zstd_sections_are_read_or_reported() {
    need_flags -Wl,--compress-debug-sections=zstd
    build -g3 -Wl,--compress-debug-sections=zstd
    resolve
    [[ $(<out) == "$(full_frames)" ]] || assert_match 'compressed with zstd' err
}

test_a_package_of_split_dwarf_is_read_or_reported() {
    need gcc dwp
    CC=gcc build -gdwarf-4 -gsplit-dwarf
    dwp -e program
    rm ./*.dwo
    resolve
    [[ $(<out) == "$(full_frames)" ]] || assert_match 'no inlined calls.*\.dwp' err
}

test_mini_debuginfo_adds_to_the_exported_names() {
    need xz
    built_with HAVE_LZMA || skip "built without liblzma"
    build
    objcopy --only-keep-debug program mini
    objcopy -S -K unexported mini
    xz mini
    strip program
    objcopy --add-section .gnu_debugdata=mini.xz program
    resolve
    assert_equal "$(cut -f 1 out | xargs)" "exported unexported"

    truncate -s -40 mini.xz
    objcopy --update-section .gnu_debugdata=mini.xz program
    resolve
    assert_stripped_frames
    assert_match 'MiniDebugInfo is damaged' err
}

test_a_rebuilt_or_missing_file_gives_offsets_and_one_warning() {
    build -g
    local id
    id=$(build_id)
    build -g -O1
    resolve "$id"
    assert_equal "$(cut -f 1 out)" "$(sed 's/^/program+0x/' offsets)"
    assert_equal "$(<err)" "no function names for $PWD/program: it has been replaced by another build"
    rm program
    resolve "$id"
    assert_equal "$(<err)" "no function names for $PWD/program: No such file or directory"
    mkfifo program
    resolve "$id"
    assert_match 'not a regular file' err
}

test_a_file_that_is_emptied_while_it_is_open_is_given_up() {
    build -g
    # shellcheck disable=SC2094 # it waits for the first answer
    { head -n 1 offsets && wait_until test -s out && : >program && tail -n 1 offsets; } |
        "$BUILDDIR/tests/symbols/resolve" "$PWD/program" >out 2>err
    assert_equal "$(cut -f 1 out | xargs)" "innermost middle exported program+0x$(tail -n 1 offsets)"
}

test_a_damaged_file_does_no_harm() {
    build -g
    local round size
    size=$(stat -c %s program)
    mv program whole
    RANDOM=1
    for ((round = 0; round < 40; round++)); do
        cp whole program
        printf '\xff\x7f\xff\x00\xff\xff' |
            dd of=program bs=1 seek=$((size - 1 - RANDOM % 8000)) conv=notrunc status=none
        resolve
        assert_between "$(wc -l <out)" 2 4
    done
}

test_cxx_names_are_whole_readable_and_distinct() {
    built_with HAVE_LIBIBERTY || skip "built without libiberty"
    source_file=$SRCDIR/tests/symbols/mangled.cc
    build -g
    resolve
    assert_match '^shop::\(anonymous namespace\)::Till::ring' out
    assert_match '^shop::Basket::add\(std::string const&\)' out
    assert_match '^shop::Basket::add.*::(\{lambda|[$]_0).*::operator\(\)' out # $_0 is clang's
    grep ::huge out | cut -f 1 | sort -u >huge
    assert_equal "$(grep -cE '^void shop::huge<shop::Pair<.*<\.\.\.>.*\(\) #[0-9a-f]{8}$' huge)" 2
    assert_between "$(wc -L <huge)" 50 511
}

# The server is a folder here, which libdebuginfod reads through a file: URL.
test_debuginfod_is_asked_only_on_request() {
    build -g
    split_off "server/buildid/$(build_id)/debuginfo"
    export DEBUGINFOD_URLS=file://$PWD/server DEBUGINFOD_CACHE_PATH=$PWD/cache
    resolve
    assert_stripped_frames
    [[ ! -e cache ]] || fail "debuginfod was asked"

    need_library libdebuginfod.so.1
    MEMGC_DEBUGINFOD=1 resolve
    assert_full_frames
    DEBUGINFOD_URLS='' MEMGC_DEBUGINFOD=1 resolve
    assert_match 'DEBUGINFOD_URLS names no server' err
}

run_tests
