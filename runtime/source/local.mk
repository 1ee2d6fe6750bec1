# Whatever links this defines memgc_record_sink(), and adds base/. source.h needs base/ alone.
noinst_LTLIBRARIES += runtime/source/libsource.la
runtime_source_libsource_la_SOURCES = runtime/source/source.h \
	runtime/source/live_samples.c runtime/source/live_samples.h
