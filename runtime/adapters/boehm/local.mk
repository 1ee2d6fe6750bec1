runtime_adapters_libmemgc_preload_la_SOURCES += \
	runtime/adapters/boehm/entry_points.def runtime/adapters/boehm/entry_points.c \
	runtime/adapters/boehm/census.c runtime/adapters/boehm/census.h \
	runtime/adapters/boehm/collections.c \
	runtime/adapters/boehm/libgc.c runtime/adapters/boehm/libgc.h \
	runtime/adapters/boehm/sampling.c runtime/adapters/boehm/sampling.h
