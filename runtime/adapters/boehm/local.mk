runtime_adapters_libmemgc_preload_la_SOURCES += \
	runtime/adapters/boehm/libgc_functions.def runtime/adapters/boehm/libgc_functions.c \
	runtime/adapters/boehm/libgc_events.c \
	runtime/adapters/boehm/real_libgc.c runtime/adapters/boehm/real_libgc.h \
	runtime/adapters/boehm/boehm_sampling.c runtime/adapters/boehm/boehm_sampling.h
