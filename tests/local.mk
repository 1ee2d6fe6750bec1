# Every test speaks TAP, so each case is counted, and one that cannot run is counted as skipped.

TEST_EXTENSIONS = .sh
LOG_DRIVER = env AM_TAP_AWK='$(AWK)' bash $(srcdir)/build-aux/timed-driver.sh
SH_LOG_DRIVER = $(LOG_DRIVER)
# A shell cannot undo the ignoring of signals that nohup or a background job has left it with.
SH_LOG_COMPILER = env --default-signal bash
# The tests get the compilers themselves, as each is one word then, and its output is never cached.
AM_TESTS_ENVIRONMENT = export SRCDIR='$(abs_srcdir)' BUILDDIR='$(abs_builddir)' \
	CC='$(filter-out ccache,$(CC))' CXX='$(filter-out ccache,$(CXX))';

# The slowest come first, so that a parallel run ends sooner.
TESTS =
if SYSTEM_TESTS
TESTS += $(system_tests) $(large_tests)
endif
TESTS += $(script_tests) $(unit_tests)
check_PROGRAMS += $(unit_tests) $(large_tests)
EXTRA_DIST += $(system_tests) $(script_tests) tests/skips.txt tests/support/tap.sh

# A unit test defines add_tests() and links $(unit_libs), which has main().
unit_libs = tests/support/libunit.la $(CHECK_LIBS)
if HAVE_CHECK
check_LTLIBRARIES += tests/support/libunit.la
tests_support_libunit_la_SOURCES = tests/support/unit.c tests/support/unit.h
endif

slow_tests += $(large_tests) tests/tracers/stap.sh

# Builds and runs the tests in FOLDERS, such as "gc trace", and those in TEST_FILES. If a script is
# among them, the product is built too, and the test programs that match PROGRAM_PATTERNS.
tests_in_folders = $(filter $(FOLDERS:%=tests/%/%),$(TESTS))
left_out_tests = $(filter-out $(TEST_FILES),$(filter $(slow_tests),$(tests_in_folders)))
chosen_tests = $(filter $(filter-out $(left_out_tests),$(tests_in_folders)) $(TEST_FILES),$(TESTS))
unknown_tests = $(filter-out $(TESTS),$(TEST_FILES))
chosen_logs = $(addsuffix .log,$(basename $(chosen_tests)))
script_needs = all-am \
	$(filter $(PROGRAM_PATTERNS),$(filter-out $(TESTS),$(check_PROGRAMS)) $(check_LTLIBRARIES))
check-some: $(BUILT_SOURCES) config.h
	$(if $(unknown_tests),$(error This build has no test $(unknown_tests)))
	$(if $(chosen_tests),,$(error This build has no tests in $(FOLDERS)))
	$(if $(left_out_tests),@echo 'Left out as slow (name one to run it): $(left_out_tests)')
	$(AM_V_at)$(MAKE) $(AM_MAKEFLAGS) $(filter-out %.sh,$(chosen_tests)) \
		$(if $(filter %.sh,$(chosen_tests)),$(script_needs))
	$(AM_V_at)rm -f $(chosen_logs)
	$(AM_V_at)$(MAKE) $(AM_MAKEFLAGS) $(TEST_SUITE_LOG) TEST_LOGS='$(chosen_logs)'

check-unit:
	$(AM_V_at)$(MAKE) $(AM_MAKEFLAGS) check-some TEST_FILES='$(unit_tests)'
.PHONY: check-some check-unit

include tests/base/local.mk
include tests/gc/local.mk
include tests/profile/local.mk
include tests/trace/local.mk
include tests/unwind/local.mk
include tests/record/local.mk
include tests/attach/local.mk
include tests/harmless/local.mk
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
