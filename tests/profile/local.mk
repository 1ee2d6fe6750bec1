profile_programs = tests/profile/blocking_in_callback tests/profile/moved_while_blocking
check_PROGRAMS += $(profile_programs)
tests_profile_blocking_in_callback_LDADD = runtime/libcollector.la
tests_profile_moved_while_blocking_LDADD = runtime/libcollector.la

if HAVE_CHECK
unit_tests += tests/profile/sampling tests/profile/callbacks tests/profile/handoffs
profile_log = tests/profile/log.c tests/profile/log.h
tests_profile_sampling_SOURCES = tests/profile/sampling.c $(profile_log)
tests_profile_sampling_LDADD = $(gc_test_libs)
tests_profile_callbacks_SOURCES = tests/profile/callbacks.c $(profile_log)
tests_profile_callbacks_LDADD = $(gc_test_libs)
tests_profile_handoffs_LDADD = $(unit_libs)
EXTRA_tests_profile_handoffs_DEPENDENCIES = $(profile_programs:=$(EXEEXT))
endif

script_tests += tests/profile/paths.sh
check_PROGRAMS += tests/profile/rooted
tests_profile_rooted_LDADD = runtime/libcollector.la
