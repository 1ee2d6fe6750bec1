sampler_programs = tests/sampler/blocking_in_callback tests/sampler/moved_while_blocking
check_PROGRAMS += $(sampler_programs)
tests_sampler_blocking_in_callback_LDADD = runtime/libcollector.la
tests_sampler_moved_while_blocking_LDADD = runtime/libcollector.la

if HAVE_CHECK
unit_tests += tests/sampler/sampling tests/sampler/callbacks tests/sampler/handoffs
sampler_log = tests/sampler/log.c tests/sampler/log.h
tests_sampler_sampling_SOURCES = tests/sampler/sampling.c $(sampler_log)
tests_sampler_sampling_LDADD = $(gc_test_libs)
tests_sampler_callbacks_SOURCES = tests/sampler/callbacks.c $(sampler_log)
tests_sampler_callbacks_LDADD = $(gc_test_libs)
tests_sampler_handoffs_LDADD = $(unit_libs)
EXTRA_tests_sampler_handoffs_DEPENDENCIES = $(sampler_programs:=$(EXEEXT))
endif

script_tests += tests/sampler/paths.sh
check_PROGRAMS += tests/sampler/rooted
tests_sampler_rooted_LDADD = runtime/libcollector.la
