if HAVE_CHECK
unit_tests += tests/trace/round_trip tests/trace/limits
tests_trace_round_trip_SOURCES = tests/trace/round_trip.c tests/trace/story.c tests/trace/story.h \
	tests/trace/buffer.c tests/trace/buffer.h
tests_trace_round_trip_LDADD = trace/libcodec.la $(unit_libs)
tests_trace_limits_SOURCES = tests/trace/limits.c tests/trace/buffer.c tests/trace/buffer.h
tests_trace_limits_LDADD = trace/libcodec.la $(unit_libs)
endif

if ENABLE_TOOLS
script_tests += tests/trace/formats.sh
system_tests += tests/trace/babeltrace.sh
endif
system_tests += tests/trace/fuzz.sh
EXTRA_DIST += tests/trace/fuzz_reader.c tests/trace/data
