noinst_LTLIBRARIES += runtime/preload/libjoining.la
runtime_preload_libjoining_la_SOURCES = runtime/preload/preload.c runtime/preload/preload.h \
	runtime/preload/heap_snapshots.c \
	runtime/preload/cpu_timers.c runtime/preload/cpu_timers.h
runtime_preload_libjoining_la_LIBADD = runtime/host/libhost.la
EXTRA_DIST += runtime/preload/preload.map
