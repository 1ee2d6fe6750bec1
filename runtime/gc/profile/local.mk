runtime_libcollector_la_SOURCES += \
	runtime/gc/profile/path_shapes.c runtime/gc/profile/path_shapes.h \
	runtime/gc/profile/profile.c \
	runtime/gc/profile/recorded_objects.c \
	runtime/gc/profile/requests.c runtime/gc/profile/requests.h \
	runtime/gc/profile/root_paths.c runtime/gc/profile/root_paths.h \
	runtime/gc/profile/samplers.c runtime/gc/profile/samplers.h \
	runtime/gc/profile/untrusted_roots.c
