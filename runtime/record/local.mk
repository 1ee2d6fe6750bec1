# The reader's half, which the command has too.
noinst_LTLIBRARIES += runtime/libencoder.la
runtime_libencoder_la_SOURCES = runtime/record/messages.h runtime/record/handshake.h \
	runtime/record/encoder.c runtime/record/encoder.h \
	runtime/record/file.c runtime/record/file.h \
	runtime/record/places.c runtime/record/places.h \
	runtime/record/pool.c runtime/record/pool.h \
	runtime/record/recording.c runtime/record/recording.h \
	runtime/record/table.c runtime/record/table.h

# Both halves. Whatever links this adds the unwinder.
noinst_LTLIBRARIES += runtime/librecorder.la
runtime_librecorder_la_SOURCES = runtime/record/adapter.h runtime/record/host.h \
	runtime/record/events.c runtime/record/events.h \
	runtime/record/keys.c \
	runtime/record/labels.c runtime/record/labels.h \
	runtime/record/local.c \
	runtime/record/modules.c runtime/record/modules.h \
	runtime/record/process.c runtime/record/process.h \
	runtime/record/samples.c runtime/record/samples.h \
	runtime/record/warning.c runtime/record/warning.h
runtime_librecorder_la_LIBADD = runtime/libencoder.la trace/libcodec.la

noinst_LTLIBRARIES += runtime/librecorder-preload.la
runtime_librecorder_preload_la_SOURCES = runtime/record/preload.c \
	runtime/record/cpu.c runtime/record/cpu.h
runtime_librecorder_preload_la_LIBADD = runtime/librecorder.la
EXTRA_DIST += runtime/record/preload.map

lib_LTLIBRARIES += runtime/libmemgc-record.la
runtime_libmemgc_record_la_SOURCES = runtime/record/library.c runtime/record/arenas.c
runtime_libmemgc_record_la_LIBADD = runtime/librecorder.la runtime/libunwinder.la \
	runtime/libgeometric.la
# The sources of events keep pointers into it, so it is never unloaded.
runtime_libmemgc_record_la_LDFLAGS = -version-info 0:0:0 -Wl,-z,nodelete \
	-Wl,--version-script=$(srcdir)/runtime/record/libmemgc-record.map
EXTRA_runtime_libmemgc_record_la_DEPENDENCIES = runtime/record/libmemgc-record.map

pkginclude_HEADERS += runtime/include/memgc/record.h
pkgconfig_DATA += runtime/record/memgc-record.pc
EXTRA_DIST += runtime/record/libmemgc-record.map runtime/record/memgc-record.pc.in
