# One make for the whole tree. Each folder's local.mk adds to the lists that begin here.

ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(srcdir) \
	-I$(srcdir)/runtime/include -I$(srcdir)/trace/include
AM_CFLAGS = -std=gnu11 -pthread -fvisibility=hidden $(WARNING_FLAGS) \
	-Wstrict-prototypes -Wmissing-prototypes
AM_CXXFLAGS = -std=gnu++17 -pthread $(WARNING_FLAGS)

AM_DISTCHECK_CONFIGURE_FLAGS = --disable-system-tests

bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
lib_LTLIBRARIES =
pkglib_LTLIBRARIES =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
include_HEADERS =
pkginclude_HEADERS =
pkgconfig_DATA =
dist_pkgdata_DATA =
dist_man_MANS =
dist_doc_DATA = README.md NEWS LICENSE
BUILT_SOURCES =
CLEANFILES = $(EXTRA_PROGRAMS) $(pkgconfig_DATA)
EXTRA_DIST = .clang-format .clang-tidy .shellcheckrc bootstrap build-aux/check.sh \
	build-aux/lint.sh build-aux/packages.sh build-aux/packages.txt \
	build-aux/includes.awk build-aux/results.sh build-aux/seal-archive.sh build-aux/stage.sh \
	build-aux/test.sh build-aux/timed-driver.sh

# Check programs, which also run under the sanitizers and on aarch64.
unit_tests =
# Check programs that need too much memory for that.
large_tests =
# Shell scripts that drive the built programs.
script_tests =
# Shell scripts that need more than the build does: tracers, browsers, other runtimes.
system_tests =
# Those of the tests above that take minutes. `./bootstrap test` runs one only if it is named.
slow_tests =
# Shell scripts that `make bench` runs, and the programs that they need.
benchmarks =
bench_programs =

%.pc: %.pc.in Makefile
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(SED) -e 's|@prefix[@]|$(prefix)|' \
		-e 's|@libdir[@]|$(libdir)|' -e 's|@includedir[@]|$(includedir)|' \
		-e 's|@VERSION[@]|$(VERSION)|' $< >$@

install-exec-hook:
	for library in $(notdir $(lib_LTLIBRARIES:.la=.a)); do \
		test ! -e "$(DESTDIR)$(libdir)/$$library" || CC='$(CC)' AR='$(AR)' OBJCOPY='$(OBJCOPY)' \
			$(srcdir)/build-aux/seal-archive.sh "$(DESTDIR)$(libdir)/$$library" || exit; \
	done

# FILES names the files to check; the default is all of them.
lint: config.h
	$(AM_V_at)$(MAKE) $(AM_MAKEFLAGS) $(BUILT_SOURCES) config.h
	$(AM_V_at)cd $(srcdir) && build-aux/lint.sh $(abs_builddir) $(FILES)
.PHONY: lint

include sdt/local.mk
include base/local.mk
include trace/local.mk
include channel/local.mk
include encoder/local.mk
include runtime/loader/local.mk
include runtime/unwind/local.mk
include runtime/source/local.mk
include runtime/gc/local.mk
include runtime/producer/local.mk
include runtime/host/local.mk
include runtime/library/local.mk
include runtime/preload/local.mk
include runtime/adapters/local.mk
include tools/local.mk
include stap/local.mk
include man/local.mk
include docs/local.mk
include examples/local.mk
include tests/local.mk
include bench/local.mk
