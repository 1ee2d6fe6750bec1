# Whatever links this adds base/.
noinst_LTLIBRARIES += runtime/source/libsource.la
runtime_source_libsource_la_SOURCES = runtime/source/source.h \
	runtime/source/budget.h runtime/source/pauses.h \
	runtime/source/live_samples.c runtime/source/live_samples.h

# For the sources that have probes.
noinst_LTLIBRARIES += runtime/source/libtraced.la
runtime_source_libtraced_la_SOURCES = runtime/source/traced_blocks.c runtime/source/traced_blocks.h
runtime_source_libtraced_la_CFLAGS = $(AM_CFLAGS) -fno-omit-frame-pointer
