# Every test speaks TAP, so each case is counted, and one that cannot run is counted as skipped.

TEST_EXTENSIONS = .sh
LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(srcdir)/build-aux/tap-driver.sh
SH_LOG_DRIVER = $(LOG_DRIVER)
# A shell cannot undo the ignoring of signals that nohup or a background job has left it with.
SH_LOG_COMPILER = env --default-signal bash
AM_TESTS_ENVIRONMENT = export SRCDIR='$(abs_srcdir)' BUILDDIR='$(abs_builddir)' \
	CC='$(CC)' CXX='$(CXX)';

# The slowest come first, so that a parallel run ends sooner.
TESTS =
if SYSTEM_TESTS
TESTS += $(system_tests) $(large_tests)
endif
TESTS += $(script_tests) $(unit_tests)
check_PROGRAMS += $(unit_tests) $(large_tests)
EXTRA_DIST += $(system_tests) $(script_tests) tests/support/tap.sh

# A unit test defines add_tests() and links $(unit_libs), which has main().
unit_libs = tests/support/libunit.la $(CHECK_LIBS)
if HAVE_CHECK
check_LTLIBRARIES += tests/support/libunit.la
tests_support_libunit_la_SOURCES = tests/support/unit.c tests/support/unit.h
endif

# Builds and runs the unit tests and nothing else.
check-unit: $(BUILT_SOURCES)
	$(AM_V_at)$(MAKE) $(AM_MAKEFLAGS) $(unit_tests)
	$(AM_V_at)rm -f $(unit_tests:=.log)
	$(AM_V_at)$(MAKE) $(AM_MAKEFLAGS) $(TEST_SUITE_LOG) TEST_LOGS='$(unit_tests:=.log)'
.PHONY: check-unit

include tests/base/local.mk
include tests/gc/local.mk
include tests/profile/local.mk
include tests/trace/local.mk
include tests/unwind/local.mk
include tests/record/local.mk
include tests/attach/local.mk
include tests/source/local.mk
include tests/malloc/local.mk
include tests/snapshots/local.mk
include tests/symbols/local.mk
include tests/names/local.mk
include tests/analysis/local.mk
include tests/views/local.mk
include tests/export/local.mk
include tests/serve/local.mk
include tests/elf/local.mk
include tests/runtimes/local.mk
include tests/tracers/local.mk
include tests/examples/local.mk
include tests/package/local.mk
include tests/release/local.mk
