lib_LTLIBRARIES += runtime/libmemgc-record.la
runtime_libmemgc_record_la_SOURCES = runtime/library/public_calls.c runtime/library/arenas.c
runtime_libmemgc_record_la_LIBADD = runtime/source/libsource.la \
	runtime/host/libhost.la runtime/libunwinder.la
# The sources of events keep pointers into it, so it is never unloaded.
runtime_libmemgc_record_la_LDFLAGS = -version-info 0:2:0 -Wl,-z,nodelete \
	-Wl,--version-script=$(srcdir)/runtime/library/libmemgc-record.map
EXTRA_runtime_libmemgc_record_la_DEPENDENCIES = runtime/library/libmemgc-record.map

pkginclude_HEADERS += runtime/include/memgc/record.h
pkgconfig_DATA += runtime/library/memgc-record.pc
EXTRA_DIST += runtime/library/libmemgc-record.map runtime/library/memgc-record.pc.in
