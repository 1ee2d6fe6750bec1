AC_PREREQ([2.69])
AC_INIT([memgc], [0.3.0])
AC_CONFIG_SRCDIR([sdt/probes.def])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AC_REQUIRE_AUX_FILE([tap-driver.sh])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Wno-portability -Werror])
AM_SILENT_RULES([yes])

AC_CANONICAL_HOST
AS_CASE([$host], [x86_64-*linux*|aarch64-*linux*], [],
        [AC_MSG_ERROR([memgc runs on Linux, on x86-64 or aarch64, not on $host])])
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AS
AM_PROG_AR
AC_PROG_AWK
AC_CHECK_TOOL([OBJCOPY], [objcopy], [objcopy])
LT_INIT([pic-only])
m4_ifndef([PKG_PROG_PKG_CONFIG],
          [m4_fatal([pkg.m4 is missing: install pkg-config (Debian) or pkgconf (Fedora)])])
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [MEMGC_MISSING([pkg-config], [pkg-config], [pkgconf])])
PKG_INSTALLDIR

AC_CHECK_FUNC([_dl_find_object], [],
              [AC_MSG_ERROR([the unwinder needs _dl_find_object, which glibc has from 2.35 on])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings errors])])
WARNING_FLAGS="-Wall -Wextra -Wshadow"
AS_IF([test "$enable_werror" = yes], [WARNING_FLAGS="$WARNING_FLAGS -Werror"])
AC_SUBST([WARNING_FLAGS])

AC_ARG_ENABLE([sdt],
  [AS_HELP_STRING([--enable-sdt], [build the USDT probes in (default: if sys/sdt.h is there)])])
AS_IF([test "$enable_sdt" != no],
  [AC_CHECK_HEADER([sys/sdt.h], [enable_sdt=yes],
    [AS_IF([test "$enable_sdt" = yes],
           [MEMGC_MISSING([sys/sdt.h], [systemtap-sdt-dev], [systemtap-sdt-devel])])
     enable_sdt="no: install systemtap-sdt-dev (Debian) or systemtap-sdt-devel (Fedora)"])])
AS_IF([test "$enable_sdt" = yes], [AC_DEFINE([ENABLE_SDT], [1], [Define to build probes in.])])
AM_CONDITIONAL([ENABLE_SDT], [test "$enable_sdt" = yes])

AC_ARG_ENABLE([tools],
  [AS_HELP_STRING([--disable-tools], [build the libraries alone, without the memgc command])],
  [], [enable_tools=yes])
AS_IF([test "$enable_tools" = yes], [
  PKG_CHECK_MODULES([ELFUTILS], [libdw libelf], [],
                    [MEMGC_MISSING([elfutils], [libdw-dev], [elfutils-devel])])
  PKG_CHECK_MODULES([CAPSTONE], [capstone >= 4.0.2], [],
                    [MEMGC_MISSING([Capstone], [libcapstone-dev], [capstone-devel])])
  PKG_CHECK_MODULES([JANSSON], [jansson], [],
                    [MEMGC_MISSING([jansson], [libjansson-dev], [jansson-devel])])
])
AM_CONDITIONAL([ENABLE_TOOLS], [test "$enable_tools" = yes])

AC_ARG_ENABLE([system-tests],
  [AS_HELP_STRING([--disable-system-tests],
                  [leave out of make check what needs tracers, a browser or other runtimes])])
AM_CONDITIONAL([SYSTEM_TESTS], [test "$enable_system_tests" != no])

MEMGC_OPTIONAL_PKG([zlib], [ZLIB], [gzip files], [zlib1g-dev], [zlib-devel], [zlib])
MEMGC_OPTIONAL_PKG([zstd], [ZSTD], [zstd files], [libzstd-dev], [libzstd-devel], [libzstd])
MEMGC_OPTIONAL_PKG([lzma], [LZMA], [MiniDebugInfo], [liblzma-dev], [xz-devel], [liblzma])
MEMGC_OPTIONAL_PKG([ncurses], [NCURSES], [the full-screen view of memgc top],
                   [libncurses-dev], [ncurses-devel], [ncursesw])
MEMGC_OPTIONAL_PKG([microhttpd], [MICROHTTPD], [memgc serve],
                   [libmicrohttpd-dev], [libmicrohttpd-devel], [libmicrohttpd >= 0.9.73])
MEMGC_OPTIONAL_PKG([check], [CHECK], [unit tests], [check], [check-devel], [check])
MEMGC_OPTIONAL_PKG([boehm], [BOEHM], [the benchmarks and tests that use libgc],
                   [libgc-dev], [gc-devel], [bdw-gc])
MEMGC_OPTIONAL([libiberty], [LIBIBERTY], [C++ and Rust demangling],
               [libiberty-dev], [binutils-devel],
  [AC_CHECK_HEADERS([libiberty/demangle.h demangle.h],
    [AC_CHECK_LIB([iberty], [cplus_demangle], [found=yes LIBIBERTY_LIBS=-liberty])
     break])])
AC_SUBST([LIBIBERTY_LIBS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AS_ECHO(["
memgc $VERSION, to be installed in $prefix

  USDT probes         $enable_sdt
  memgc command       $enable_tools
  gzip                $with_zlib
  zstd                $with_zstd
  MiniDebugInfo       $with_lzma
  full-screen top     $with_ncurses
  memgc serve         $with_microhttpd
  demangling          $with_libiberty
  unit tests          $with_check
  libgc as a peer     $with_boehm
"])
