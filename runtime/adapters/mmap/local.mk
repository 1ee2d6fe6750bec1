runtime_adapters_libmemgc_preload_la_SOURCES += runtime/adapters/mmap/mmap.c
