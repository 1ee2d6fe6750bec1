# MEMGC_MISSING(WHAT, DEBIAN-PACKAGE, FEDORA-PACKAGE)
# Stops configure, and says what to install.
AC_DEFUN([MEMGC_MISSING],
  [AC_MSG_ERROR([$1 is missing: install $2 (Debian) or $3 (Fedora)])])

# MEMGC_OPTIONAL(NAME, PREFIX, PURPOSE, DEBIAN-PACKAGE, FEDORA-PACKAGE, TEST)
# Adds --with-NAME. TEST sets found=yes, with PREFIX_CFLAGS and PREFIX_LIBS. A library that is
# there defines HAVE_PREFIX, for C and for automake; one that was asked for must be there.
AC_DEFUN([MEMGC_OPTIONAL], [
  AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [do without $3])], [], [with_$1=auto])
  found=no
  AS_IF([test "$with_$1" != no], [$6])
  AS_IF([test "$found" = yes], [AC_DEFINE([HAVE_$2], [1], [Define if $1 is there.])],
        [test "$with_$1" = yes], [MEMGC_MISSING([$1], [$4], [$5])])
  AM_CONDITIONAL([HAVE_$2], [test "$found" = yes])
  AS_IF([test "$found" = yes], [with_$1=yes], [test "$with_$1" = auto],
        [with_$1="no: install $4 (Debian) or $5 (Fedora)"])
])

# MEMGC_OPTIONAL_PKG(NAME, PREFIX, PURPOSE, DEBIAN-PACKAGE, FEDORA-PACKAGE, PKG-CONFIG-NAME)
AC_DEFUN([MEMGC_OPTIONAL_PKG],
  [MEMGC_OPTIONAL([$1], [$2], [$3], [$4], [$5],
                  [PKG_CHECK_MODULES([$2], [$6], [found=yes], [found=no])])])
