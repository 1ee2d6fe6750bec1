runtime_adapters_libmemgc_preload_la_SOURCES += \
	runtime/adapters/malloc/entry_points.c runtime/adapters/malloc/optional.def \
	runtime/adapters/malloc/calls.h \
	runtime/adapters/malloc/extensions.c runtime/adapters/malloc/extensions.def \
	runtime/adapters/malloc/next.c runtime/adapters/malloc/next.h \
	runtime/adapters/malloc/sampling.c runtime/adapters/malloc/sampling.h \
	runtime/adapters/malloc/usage.c
