if HAVE_CHECK
unit_tests += tests/record/pool tests/record/output_file tests/record/encoder tests/record/range_set \
	tests/record/library
tests_record_pool_LDADD = channel/libchannel.la $(unit_libs)
tests_record_output_file_SOURCES = tests/record/output_file.c tests/record/scratch.h
tests_record_output_file_LDADD = encoder/libencoder.la $(unit_libs)
tests_record_range_set_LDADD = encoder/libencoder.la $(unit_libs)
tests_record_encoder_LDADD = encoder/libencoder.la $(unit_libs)
tests_record_library_SOURCES = tests/record/library.c tests/record/scratch.h
tests_record_library_LDADD = runtime/libmemgc-record.la $(unit_libs)
tests_record_library_LDFLAGS = -static-libtool-libs
endif

system_tests += tests/record/model.sh
EXTRA_DIST += tests/record/pool.pml tests/record/support.sh

if ENABLE_TOOLS
script_tests += tests/record/command.sh tests/record/processes.sh tests/record/faults.sh \
	tests/record/flight.sh tests/record/evidence.sh tests/record/harmless.sh tests/record/inside.sh \
	tests/record/signals.sh \
	tests/record/unrecorded.sh tests/record/unseen.sh
system_tests += tests/record/stall.sh
if HAVE_CHECK
unit_tests += tests/record/replaced_arrays
tests_record_replaced_arrays_SOURCES = tests/record/replaced_arrays.c \
	tools/recorder/flight/replaced_arrays.c
tests_record_replaced_arrays_LDADD = trace/libcodec.la $(unit_libs)
unit_tests += tests/record/window
tests_record_window_SOURCES = tests/record/window.c tools/recorder/flight/window.c \
	tools/recorder/flight/window_mappings.c tools/recorder/flight/replaced_arrays.c \
	tools/recorder/flight/window_snapshots.c
tests_record_window_LDADD = trace/libcodec.la tools/support/libsupport.la $(unit_libs)
endif
check_PROGRAMS += tests/record/subject tests/record/spinner tests/record/embedder \
	tests/record/embedder-shared tests/record/confined tests/record/signalled \
	tests/record/cramped
# Binding a function at its first call would take more stack than anything else.
tests_record_cramped_LDFLAGS = -Wl,-z,now
tests_record_embedder_LDADD = runtime/libcollector.la runtime/libmemgc-record.la
tests_record_embedder_LDFLAGS = -static-libtool-libs
tests_record_embedder_shared_SOURCES = tests/record/embedder.c
tests_record_embedder_shared_LDADD = runtime/libmemgc.la runtime/libmemgc-record.la
tests_record_embedder_shared_LDFLAGS = -no-install
endif
