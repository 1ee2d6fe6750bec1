runtime_adapters_libmemgc_preload_la_SOURCES += \
	runtime/adapters/malloc/entry_points.c runtime/adapters/malloc/cxx_operators.def \
	runtime/adapters/malloc/extensions.c runtime/adapters/malloc/extensions.def \
	runtime/adapters/malloc/patched_entries.c \
	runtime/adapters/malloc/real_allocator.c runtime/adapters/malloc/real_allocator.h \
	runtime/adapters/malloc/sampling.c runtime/adapters/malloc/sampling.h \
	runtime/adapters/malloc/usage.c
