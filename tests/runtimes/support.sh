# shellcheck shell=bash
# Finds OCaml compilers, and builds this folder's programs.

programs=$SRCDIR/tests/runtimes
# shellcheck disable=SC2034 # the tests read these
{
    camlgc=$BUILDDIR/runtime/adapters/camlgc.o
    preload=$BUILDDIR/runtime/adapters/.libs/libmemgc-preload.so
}

# The prefix of each version's compiler. A version that is promised but absent has an empty one.
declare -A ocaml_prefix=([4.13]='' [4.14]='' [5.3]='')

find_ocamls() {
    local prefixes prefix version
    IFS=: read -ra prefixes <<<"/usr:${OCAML_PREFIXES:-}"
    for prefix in "${prefixes[@]}"; do
        if version=$(OCAML_PREFIX=$prefix "$prefix/bin/ocamlopt" -version 2>/dev/null); then
            ocaml_prefix[${version%.*}]=$prefix
        fi
    done
}
find_ocamls

# use_ocaml VERSION: puts it first on the PATH, or skips the test.
use_ocaml() {
    local prefix=${ocaml_prefix[$1]}
    [[ $(uname -m) == x86_64 ]] || skip "these tests are for x86-64"
    [[ -n $prefix ]] || skip "OCaml $1 is not in /usr or OCAML_PREFIXES"
    export PATH=$prefix/bin:$PATH
    if [[ -d $prefix/conda-meta ]]; then
        export OCAMLLIB=$prefix/lib/ocaml OCAML_PREFIX=$prefix
        # conda's own gcc asks for a newer processor than stap's guest has.
        export CONDA_OCAML_MKEXE='/usr/bin/gcc -Wl,-E -ldl'
    fi
}

# on_each_ocaml NAME [PATTERN]: makes a test of the function NAME for each version, or for each
# that matches the pattern.
on_each_ocaml() {
    local version
    for version in "${!ocaml_prefix[@]}"; do
        # shellcheck disable=SC2053 # it is a pattern
        if [[ $version == ${2:-*} ]]; then
            eval "test_$1_on_OCaml_$version() { use_ocaml $version; $1; }"
        fi
    done
}

# ocaml_program ARGUMENT...: builds ./program with ocamlopt, from sources in this folder.
ocaml_program() {
    cp "$programs"/*.ml .
    ocamlopt -w +a-4-40-42-70 -warn-error +a -o program "$@"
}

# boehm_program OUTPUT [COMPILER-ARGUMENT...]
boehm_program() {
    local compiler flags
    built_with HAVE_BOEHM || skip "libgc is not installed"
    read -ra compiler <<<"${CC:-cc}"
    read -ra flags < <(pkg-config --cflags --libs bdw-gc)
    "${compiler[@]}" -g -O1 -pthread -o "$@" "$programs/boehm_program.c" "${flags[@]}"
}

# Makes ./kernel, which is all that `stap -r` needs to find a program's probes.
stub_kernel() {
    export SYSTEMTAP_DIR=$PWD/cache
    mkdir -p kernel/include/config
    : >kernel/Module.symvers
    uname -r >kernel/include/config/kernel.release
    printf 'CONFIG_%s=y\n' UPROBES ARCH_SUPPORTS_UPROBES TRACEPOINTS >kernel/.config
}

# figure NAME [FILE]: the number that follows NAME at the start of a line, by default in `out`.
figure() {
    sed -n "s/^$1:\{0,1\} *\([0-9][0-9]*\).*/\1/p" "${2:-out}"
}

# assert_near ACTUAL EXPECTED PERCENT
assert_near() {
    assert_between "$1" $(($2 * (100 - $3) / 100)) $(($2 * (100 + $3) / 100))
}

# under_gdb PROVIDER:PROBE... -- [VAR=VALUE...] COMMAND...
# Leaves the command's output in `out`. Each hit is a line of `hits`: the probe's name, then its
# first four arguments or as many as it has.
under_gdb() {
    need gdb
    built_with ENABLE_SDT || skip "built without probes"
    {
        echo 'set breakpoint pending on'
        for (( ; $# > 0; )); do
            [[ $1 != -- ]] || break
            # shellcheck disable=SC2016 # gdb's variables
            printf '%s\n' "break -probe-stap $1" commands silent "printf \"hit ${1#*:}\"" \
                'set $i = 0' 'while $i < $_probe_argc && $i < 4' \
                'eval "printf \" %%lu\", $_probe_arg%d", $i++' end 'printf "\n"' continue end
            shift
        done
        shift
        for (( ; $# > 0; )); do
            [[ $1 == *=* ]] || break
            echo "set environment $1"
            shift
        done
        echo 'handle SIGPWR SIGXCPU nostop noprint pass'
        echo "run ${*:2} >out"
    } >commands
    gdb -q -batch -nx --readnever -x commands "$1" >gdb.log
    assert_match 'exited normally' gdb.log
    sed -n 's/^hit //p' gdb.log >hits
}

# hits PROBE [ARGUMENT]: how often it fired, or the sum of one argument, counted from 1.
hits() {
    awk -v name="$1" -v argument="${2:-0}" \
        '$1 == name { sum += argument ? $(argument + 1) : 1 } END { printf "%.0f\n", sum }' hits
}

# report NAME [OPTION...]: leaves a report of the file `trace` in NAME.json.
report() {
    memgc report --json --site innermost "${@:2}" trace >"$1.json"
}

# site NAME PATTERN [KEY]: sums the bytes, or another key, of a report's sites whose function
# matches.
site() {
    jq --arg name "$2" "[.sites[] | select(.function | test(\$name)) | .${3:-bytes}] | add // 0" \
        "$1.json"
}

# bytes_in_ocaml_heap: the estimate in `trace`, without what came from malloc.
bytes_in_ocaml_heap() {
    report minor --heap minor
    report major --heap major
    jq -s 'map(.total_bytes) | add' minor.json major.json
}
