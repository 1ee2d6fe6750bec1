#!/bin/bash
# Builds memgc in each way that is tested, in build/check/STAGE, and adds the results up.
#
#   check.sh [STAGE...]
set -uo pipefail
cd "$(dirname "$(realpath "$0")")/.." || exit
# shellcheck source=build-aux/packages.sh
source build-aux/packages.sh

top=$PWD
stages=(main lint thread address aarch64 dist)
readonly SKIP_STATUS=77
MAKEFLAGS="-j$(nproc) --no-print-directory"
export MAKEFLAGS VERBOSE=1

configure() {
    "$top/configure" --quiet --enable-werror "$@"
}

stage_main() {
    configure --enable-sdt --with-{check,zlib,zstd,ncurses,microhttpd,libiberty,boehm} && make check
}

stage_lint() {
    configure --enable-sdt && make lint
}

# These sanitizers cannot cope with as much address randomisation as recent kernels have.
sanitized() {
    local flags="-O1 -g1 -fsanitize=$1 -fno-sanitize-recover=all"
    configure --disable-shared --disable-dependency-tracking CFLAGS="$flags" CXXFLAGS="$flags" &&
        TSAN_OPTIONS=halt_on_error=1 setarch --addr-no-randomize make check-unit
}

stage_thread() {
    sanitized thread
}

stage_address() {
    sanitized address,undefined
}

stage_aarch64() {
    local triplet=aarch64-linux-gnu root=$MEMGC_CACHE/arm64
    local emulator="qemu-aarch64 -L /usr/$triplet"
    if ! command -v "$triplet-gcc" >/dev/null || ! command -v qemu-aarch64 >/dev/null; then
        echo "$triplet-gcc or qemu-aarch64 is not installed"
        return "$SKIP_STATUS"
    fi
    unpack_arm64 "$root" check libsubunit-dev &&
        configure --host=$triplet --disable-tools --disable-dependency-tracking \
            --without-{zlib,zstd,lzma,ncurses,microhttpd,libiberty,boehm} --with-check CFLAGS='-O2 -g1' \
            CHECK_CFLAGS=' ' CHECK_LIBS="-L$root/usr/lib/$triplet -lcheck_pic -lsubunit -lm" &&
        make && TEST_EMULATOR=$emulator make check-unit LOG_COMPILER="$emulator"
}

# One pass covers the tarball, clang, the build without probes and the one without extras.
stage_dist() {
    local flags=(CC=clang CXX=clang++ --enable-werror --disable-sdt --disable-dependency-tracking
        --without-{zlib,zstd,lzma,ncurses,microhttpd,libiberty,boehm})
    configure && make distcheck DISTCHECK_CONFIGURE_FLAGS="${flags[*]}"
}

passed=0 failed=0 skipped=0

# A stage counts its tests, or counts as one if it has none or fails outside them.
run_stage() {
    local name=$1 folder=$top/build/check/$1 started=$SECONDS status=0 passes failures skips
    [[ ! -d $folder ]] || chmod -R u+w "$folder" # a distcheck that fails leaves it read-only
    rm -rf "$folder" && mkdir -p "$folder" || exit
    (cd "$folder" && "stage_$name") >"$folder.log" 2>&1 </dev/null || status=$?
    passes=$(grep -a '^PASS: ' "$folder.log" | sort -u | wc -l)
    failures=$(grep -a '^\(FAIL\|ERROR\): .* [-0-9]' "$folder.log" | sort -u | wc -l)
    skips=$(grep -a '^SKIP: .* # SKIP' "$folder.log" | sort -u | tee "$folder.skips" | wc -l)
    if ((status == SKIP_STATUS)); then
        skips=1
        tail -n 1 "$folder.log"
    elif ((status != 0)); then
        failures=$((failures > 0 ? failures : 1))
        grep -av -e '^PASS: ' -e '^SKIP: ' -e '^ok ' -e '^  CC' -e '^checking ' "$folder.log" | tail -n 200
    elif ((passes == 0)); then
        passes=1
    fi
    cat "$folder.skips"
    printf '%-8s %4d passed, %d failed, %d skipped, in %d s\n' \
        "$name:" "$passes" "$failures" "$skips" $((SECONDS - started))
    passed=$((passed + passes)) failed=$((failed + failures)) skipped=$((skipped + skips))
}

(($# > 0)) || set -- "${stages[@]}"
for stage; do
    [[ " ${stages[*]} " == *" $stage "* ]] || { echo "The stages are: ${stages[*]}" >&2 && exit 2; }
done
for stage; do
    run_stage "$stage"
done
echo "$passed passed, $failed failed, $skipped skipped"
((failed == 0))
