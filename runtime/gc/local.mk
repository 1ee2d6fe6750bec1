EXTRA_DIST += runtime/sink.h runtime/gc/libmemgc.map runtime/gc/memgc.pc.in
pkgconfig_DATA += runtime/gc/memgc.pc

include_HEADERS += runtime/include/memgc.h
pkginclude_HEADERS += \
	runtime/include/memgc/api.h \
	runtime/include/memgc/heap.h \
	runtime/include/memgc/lifetime.h \
	runtime/include/memgc/mutator.h \
	runtime/include/memgc/object.h \
	runtime/include/memgc/profile.h \
	runtime/include/memgc/roots.h \
	runtime/include/memgc/type.h

# Examples, tests and benchmarks link this, so each is a real executable with the probes inside.
noinst_LTLIBRARIES += runtime/libcollector.la
runtime_libcollector_la_LIBADD = base/libbase.la runtime/libunwinder.la
# bpftrace needs frame pointers to get from a probe back to the program.
runtime_libcollector_la_CFLAGS = $(AM_CFLAGS) -fno-omit-frame-pointer
runtime_libcollector_la_SOURCES = \
	runtime/gc/address_check.c runtime/gc/address_check.h \
	runtime/gc/allocate.c \
	runtime/gc/barrier.c \
	runtime/gc/c_stack.c runtime/gc/c_stack.h \
	runtime/gc/cells.c runtime/gc/cells.h \
	runtime/gc/collect.c runtime/gc/collect.h \
	runtime/gc/compact.c runtime/gc/compact.h \
	runtime/gc/conservative.c runtime/gc/conservative.h \
	runtime/gc/coroutine.c runtime/gc/coroutine.h \
	runtime/gc/ephemeron.c runtime/gc/ephemeron.h \
	runtime/gc/external.c \
	runtime/gc/finalizer.c runtime/gc/finalizer.h \
	runtime/gc/granules.c runtime/gc/granules.h \
	runtime/gc/handles.c \
	runtime/gc/heap.c runtime/gc/heap.h \
	runtime/gc/identity.c runtime/gc/identity.h \
	runtime/gc/in_place_promotion.c runtime/gc/in_place_promotion.h \
	runtime/gc/large.c runtime/gc/large.h \
	runtime/gc/list.h \
	runtime/gc/major.c runtime/gc/major.h \
	runtime/gc/mark.c runtime/gc/mark.h \
	runtime/gc/mark_steps.c runtime/gc/mark_steps.h \
	runtime/gc/minor.c runtime/gc/minor.h \
	runtime/gc/mutator.c runtime/gc/mutator.h \
	runtime/gc/nursery.c runtime/gc/nursery.h \
	runtime/gc/object.h \
	runtime/gc/object_bitmap.c runtime/gc/object_bitmap.h \
	runtime/gc/object_watch.c runtime/gc/object_watch.h \
	runtime/gc/observer.h \
	runtime/gc/options.c runtime/gc/options.h \
	runtime/gc/os.c runtime/gc/os.h \
	runtime/gc/pace.c runtime/gc/pace.h \
	runtime/gc/registry.c runtime/gc/registry.h \
	runtime/gc/roots.c runtime/gc/roots.h \
	runtime/gc/scanners.c \
	runtime/gc/segment.h \
	runtime/gc/segment_map.h \
	runtime/gc/slab.c runtime/gc/slab.h \
	runtime/gc/space.c runtime/gc/space.h \
	runtime/gc/stats.c runtime/gc/stats.h \
	runtime/gc/sweep.c runtime/gc/sweep.h \
	runtime/gc/traced.c runtime/gc/traced.h \
	runtime/gc/values.c runtime/gc/values.h \
	runtime/gc/verify.c \
	runtime/gc/weak.c runtime/gc/weak.h \
	runtime/gc/word_stack.c runtime/gc/word_stack.h \
	runtime/gc/work_sharing.c runtime/gc/work_sharing.h \
	runtime/gc/world.c runtime/gc/world.h
include runtime/gc/profile/local.mk

lib_LTLIBRARIES += runtime/libmemgc.la
runtime_libmemgc_la_SOURCES =
runtime_libmemgc_la_LIBADD = runtime/libcollector.la
runtime_libmemgc_la_LDFLAGS = -version-info 1:1:1 -Wl,-z,nodelete \
	-Wl,--version-script=$(srcdir)/runtime/gc/libmemgc.map
EXTRA_runtime_libmemgc_la_DEPENDENCIES = runtime/gc/libmemgc.map
