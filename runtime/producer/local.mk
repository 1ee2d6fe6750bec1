# The reader's half, which the command has too.
noinst_LTLIBRARIES += runtime/libencoder.la
runtime_libencoder_la_SOURCES = channel/messages.h channel/handshake.h \
	encoder/encoder.c encoder/encoder.h \
	encoder/output_file.c encoder/output_file.h \
	encoder/places.c encoder/places.h \
	channel/pool.c channel/pool.h \
	encoder/recording.c encoder/recording.h

# Both halves. Whatever links this adds the unwinder.
noinst_LTLIBRARIES += runtime/librecorder.la
runtime_librecorder_la_SOURCES = runtime/producer/adapter.h runtime/library/host.h \
	runtime/producer/sink_calls.c runtime/producer/sink_calls.h \
	runtime/producer/keys.c \
	runtime/producer/labels.c runtime/producer/labels.h \
	runtime/library/self_recording.c \
	runtime/producer/modules.c runtime/producer/modules.h \
	runtime/producer/process.c runtime/producer/process.h \
	runtime/producer/samples.c runtime/producer/samples.h \
	runtime/producer/warning.c runtime/producer/warning.h
runtime_librecorder_la_LIBADD = runtime/libencoder.la trace/libcodec.la

noinst_LTLIBRARIES += runtime/librecorder-preload.la
runtime_librecorder_preload_la_SOURCES = runtime/preload/preload.c \
	runtime/producer/cpu.c runtime/producer/cpu.h
runtime_librecorder_preload_la_LIBADD = runtime/librecorder.la
EXTRA_DIST += runtime/preload/preload.map

lib_LTLIBRARIES += runtime/libmemgc-record.la
runtime_libmemgc_record_la_SOURCES = runtime/library/library.c runtime/library/arenas.c
runtime_libmemgc_record_la_LIBADD = runtime/librecorder.la runtime/libunwinder.la
# The sources of events keep pointers into it, so it is never unloaded.
runtime_libmemgc_record_la_LDFLAGS = -version-info 0:0:0 -Wl,-z,nodelete \
	-Wl,--version-script=$(srcdir)/runtime/library/libmemgc-record.map
EXTRA_runtime_libmemgc_record_la_DEPENDENCIES = runtime/library/libmemgc-record.map

pkginclude_HEADERS += runtime/include/memgc/record.h
pkgconfig_DATA += runtime/library/memgc-record.pc
EXTRA_DIST += runtime/library/libmemgc-record.map runtime/library/memgc-record.pc.in
