runtime_adapters_libmemgc_preload_la_SOURCES += \
	runtime/adapters/python/gc_callback.c runtime/adapters/python/gc_callback.h \
	runtime/adapters/python/cpython.c runtime/adapters/python/cpython.h \
	runtime/adapters/python/cpython.def \
	runtime/adapters/python/frames.c runtime/adapters/python/frames.h \
	runtime/adapters/python/free_lists.c runtime/adapters/python/free_lists.h \
	runtime/adapters/python/numpy_cache.c runtime/adapters/python/numpy_cache.h \
	runtime/adapters/python/objects.c runtime/adapters/python/objects.h \
	runtime/adapters/python/python.c
