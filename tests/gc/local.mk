if HAVE_CHECK
check_LTLIBRARIES += tests/gc/libsupport.la
tests_gc_libsupport_la_SOURCES = tests/gc/support.c tests/gc/support.h \
	tests/gc/fiber.c tests/gc/fiber.h \
	tests/gc/model.c tests/gc/model.h
gc_test_libs = tests/gc/libsupport.la runtime/libcollector.la $(unit_libs)

unit_tests += tests/gc/objects tests/gc/pacing tests/gc/lifetime tests/gc/options tests/gc/graph \
	tests/gc/exhaustion tests/gc/threads tests/gc/misuse tests/gc/scale
unit_tests += tests/gc/moving
tests_gc_moving_LDADD = $(gc_test_libs)
large_tests += tests/gc/large
unit_tests += tests/gc/coroutines tests/gc/cancel
tests_gc_coroutines_LDADD = $(gc_test_libs)
tests_gc_cancel_LDADD = $(gc_test_libs)
tests_gc_objects_LDADD = $(gc_test_libs)
tests_gc_pacing_LDADD = $(gc_test_libs)
tests_gc_lifetime_LDADD = $(gc_test_libs)
tests_gc_options_LDADD = $(gc_test_libs)
tests_gc_graph_LDADD = $(gc_test_libs)
tests_gc_exhaustion_LDADD = $(gc_test_libs)
tests_gc_threads_LDADD = $(gc_test_libs)
tests_gc_scale_LDADD = $(gc_test_libs)
tests_gc_scale_LDFLAGS = -Wl,--wrap=memgc_store_watched_
tests_gc_misuse_LDADD = $(gc_test_libs)
unit_tests += tests/gc/hosting
tests_gc_hosting_LDADD = $(gc_test_libs)
tests_gc_large_LDADD = $(gc_test_libs)
tests_gc_exhaustion_LDFLAGS = -Wl,--wrap=mmap
endif
