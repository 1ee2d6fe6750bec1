# shellcheck shell=bash
# One installed copy for the tests of a script. It is staged with DESTDIR, so it also shows that
# the command finds its parts wherever the tree has been put.

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# The build's own make may be running, and its job server is not for this one.
make_in_build() {
    MAKEFLAGS='' make -s -C "$BUILDDIR" "$@"
}

# Sets `prefix`, and puts the copy on each search path in the place of the build tree.
use_installed_copy() {
    [[ -e $stage/root ]] || make_in_build install DESTDIR="$stage/root"
    local pkgconfig
    pkgconfig=$(find "$stage/root" -name pkgconfig)
    prefix=$(dirname "$(find "$stage/root" -name memgc.h -printf %h)")
    export PATH=$prefix/bin:${PATH#"$BUILDDIR/tools:"} LD_LIBRARY_PATH=${pkgconfig%/*}
    export PKG_CONFIG_LIBDIR=$pkgconfig PKG_CONFIG_SYSROOT_DIR=$stage/root
    export PKG_CONFIG_ALLOW_SYSTEM_CFLAGS=1 PKG_CONFIG_ALLOW_SYSTEM_LIBS=1
}
