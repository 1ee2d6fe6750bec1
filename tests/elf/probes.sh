#!/bin/bash
# memgc probes, against readelf and the real loader.
# shellcheck disable=SC2016 # $ORIGIN and $arg1 are not the shell's
# shellcheck source=tests/support/tap.sh
. "$(dirname "$0")/../support/tap.sh"
# shellcheck source=tests/elf/programs.sh
. "$SRCDIR/tests/elf/programs.sh"

# The files that have probes of ours, in the order listed.
listed_files() {
    memgc probes "$1" | sed -n 's/^process("\([^"]*\)").*# provider test$/\1/p'
}

loaded_files() {
    realpath "$1"
    ldd "$1" | awk '$1 ~ /^lib(one|two)/ { print $3 }' | xargs realpath
}

test_a_probe_is_listed_once_with_its_arguments_and_semaphore() {
    need_sdt
    cat >main.c <<'EOF'
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>
__attribute__((section(".probes"))) unsigned short shop_sale_semaphore, shop_open_semaphore;
int main(int argc, char **argv)
{
    STAP_PROBE(shop, open);
    STAP_PROBE2(shop, sale, argc, argv);
    STAP_PROBE2(shop, sale, argc + 1, argv[argc]);
    return 0;
}
EOF
    compile -o program main.c
    local semaphore prefix
    semaphore=$(printf %#x "0x$(nm program | awk '$3 == "shop_sale_semaphore" { print $1 }')")
    prefix="process(\"$(realpath program)\")"
    assert_status 0 memgc probes --no-libraries program
    assert_equal "$(sed -n 2,\$p out)" \
        "$prefix.mark(\"sale\") \$arg1:long \$arg2:long # provider shop, semaphore $semaphore"
    assert_match '\.mark\("open"\) # provider shop' out

    readelf -n program | sed -n 's/.*Location: 0x0*\([0-9a-f]*\),.*/0x\1/p' >expected
    assert_equal "$(wc -l <expected)" 3
    memgc probes -v --no-libraries program | awk '/^ / { print $1 }' | diff expected -
}

test_libraries_are_found_by_runpath_and_origin() {
    need_sdt
    library lib/deep two
    library lib one two -Llib/deep -ltwo -Wl,--enable-new-dtags,-rpath,'${ORIGIN}/deep'
    program one -Llib -lone -Wl,-rpath-link,lib/deep,--enable-new-dtags,-rpath,'/none:$ORIGIN/lib'
    mkdir elsewhere
    ln -s ../program elsewhere/link
    assert_equal "$(listed_files elsewhere/link | wc -l)" 3
    assert_equal "$(listed_files elsewhere/link)" "$(loaded_files ./program)"
}

test_the_environment_beats_runpath_but_not_an_inherited_rpath() {
    need_sdt
    library first two
    library first one two -Lfirst -ltwo
    cp -r first second
    export LD_LIBRARY_PATH=$PWD/second
    local tags folder
    for tags in enable:second disable:first; do
        folder=${tags#*:}
        program one -Lfirst -lone "-Wl,--${tags%:*}-new-dtags,-rpath,$PWD/first"
        assert_equal "$(listed_files program)" "$(loaded_files ./program)"
        assert_equal "$(listed_files program | grep -c "/$folder/")" 2
    done
}

test_system_libraries_are_found_and_a_missing_one_is_named() {
    need_sdt
    library lib one
    program one -Llib -lone
    assert_status 0 memgc probes program
    assert_match 'mark\("in_main"\)' out
    assert_match 'cannot find the library libone.so' err
    assert_equal "$(wc -l <err)" 1
}

test_a_file_without_probes_says_so() {
    echo 'int main(void) { return 0; }' >main.c
    compile -o program main.c
    assert_status 0 memgc probes --no-libraries program
    [[ ! -s out ]]
    assert_match 'has no probes' err
}

test_files_of_other_kinds_are_named() {
    printf '#!/bin/sh\n' >script
    : >empty
    mkfifo fifo
    head -c 5000 "$(command -v memgc)" >short
    local pair
    for pair in 'script:is a script' 'empty:not an ELF file' 'fifo:not a regular file' \
        '.:is a directory' 'short:cut short' 'absent:No such file'; do
        assert_status 1 memgc probes "${pair%%:*}"
        assert_match "${pair#*:}" err
    done
    assert_status 2 memgc probes
}

test_damaged_notes_are_reported_and_names_cannot_steer_the_terminal() {
    need_sdt
    program ''
    local note
    note=$(section_offset program .note.stapsdt)
    cp program odd
    overwrite odd $((note + 12 + 8 + 24 + 5)) '\033"'
    assert_status 0 memgc probes odd
    assert_match 'mark\("\\\\x1[bB]\\"_main"\)' out

    local size
    for size in '\x08' '\x1a' '\xff\xff\xff\x7f'; do
        overwrite program $((note + 4)) "$size"
        assert_status 1 memgc probes program
        assert_match 'notes are damaged' err
    done
}

run_tests
