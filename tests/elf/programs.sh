# shellcheck shell=bash
# Small programs for the tests of `memgc probes` and `memgc mark`.

# compile ARGUMENT...
compile() {
    local compiler
    read -ra compiler <<<"${CC:-cc}"
    "${compiler[@]}" "$@"
}

need_sdt() {
    echo '#include <sys/sdt.h>' | compile -E - >/dev/null 2>&1 || skip "sys/sdt.h is not installed"
}

# probed_source FUNCTION [CALLEE]: a function that fires test:in_FUNCTION with one argument.
probed_source() {
    echo '#include <sys/sdt.h>'
    echo "int ${2:-$1}(void);"
    echo "int $1(void) { STAP_PROBE1(test, in_$1, 7); return ${2:+$2() + }0; }"
}

# library FOLDER NAME [CALLEE [LINKER-ARGUMENT...]]: builds FOLDER/libNAME.so.
library() {
    mkdir -p "$1"
    probed_source "$2" "${3:-}" >"$2.c"
    compile -shared -fPIC -o "$1/lib$2.so" "$2.c" "${@:4}"
}

# program [CALLEE [LINKER-ARGUMENT...]]: builds ./program.
program() {
    probed_source main "${1:-}" >main.c
    compile -o program main.c "${@:2}"
}

# section_offset FILE SECTION
section_offset() {
    echo $((16#$(readelf -SW "$1" | sed 's/^.*\] //' | awk -v name="$2" '$1 == name { print $4 }')))
}

# overwrite FILE OFFSET BYTES: the bytes are in printf's escapes.
overwrite() {
    printf '%b' "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}
