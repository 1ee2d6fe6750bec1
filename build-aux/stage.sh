#!/bin/bash
# Runs one stage for check.sh, in build/check/STAGE, and leaves its results in build/check/STAGE.log.
#
#   stage.sh STAGE
#
# If CI is set, the stage begins in an empty folder, and fails on a skip that tests/skips.txt lacks.
set -uo pipefail
# shellcheck source=build-aux/packages.sh
source build-aux/packages.sh
# shellcheck source=build-aux/results.sh
source build-aux/results.sh

top=$PWD
without_extras=(--without-{zlib,zstd,lzma,ncurses,microhttpd,libiberty,boehm})
export VERBOSE=1

configure() {
    "$top/configure" --quiet --enable-werror ${CI:+--disable-dependency-tracking} \
        CC="$(cached "${CC:-gcc}")" CXX="$(cached "${CXX:-g++}")" "$@"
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
    configure --disable-shared CFLAGS="$flags" CXXFLAGS="$flags" &&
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
        echo "SKIP: tests/ on aarch64 # SKIP $triplet-gcc or qemu-aarch64 is not installed"
        echo "ENDED: aarch64: 0 passed, 0 failed, 1 skipped, in 0 s"
        return
    fi
    unpack_arm64 "$root" check libsubunit-dev &&
        configure --host=$triplet --disable-tools "${without_extras[@]}" --with-check \
            CC="$(cached $triplet-gcc)" CFLAGS='-O2 -g1' \
            CHECK_CFLAGS=' ' CHECK_LIBS="-L$root/usr/lib/$triplet -lcheck_pic -lsubunit -lm" &&
        make && TEST_EMULATOR=$emulator make check-unit LOG_COMPILER="$emulator"
}

# One pass covers the tarball, clang, the build without probes and the one without extras.
stage_dist() {
    local flags=("CC='$(cached clang)'" "CXX='$(cached clang++)'" --enable-werror --disable-sdt
        --disable-dependency-tracking "${without_extras[@]}")
    configure && make distcheck DISTCHECK_CONFIGURE_FLAGS="${flags[*]}"
}

in_folder() {
    cd "$workdir" && "$@"
}

stage=$1 workdir=$top/build/check/$1
[[ ! -d $workdir ]] || chmod -R u+w "$workdir" # a distcheck that fails leaves it read-only
[[ -z ${CI-} ]] || rm -rf "$workdir"
mkdir -p "$workdir" || exit

printf -v PROGRESS_PREFIX '%-9s' "$stage:"
echo "${PROGRESS_PREFIX}started"
run_logged "$stage" "$workdir.log" in_folder "stage_$stage"
[[ -z ${CI-} ]] || fail_unlisted_skips tests/skips.txt "$stage" "$workdir.log"
echo "${PROGRESS_PREFIX}ended with $(totals "$workdir.log"), in $SECONDS s"
