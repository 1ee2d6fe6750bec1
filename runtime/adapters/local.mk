# The library that `memgc record` preloads: the recorder and every adapter. It needs libc alone.

pkglib_LTLIBRARIES += runtime/adapters/libmemgc-preload.la
runtime_adapters_libmemgc_preload_la_SOURCES = \
	runtime/adapters/malloc/live_samples.c runtime/adapters/malloc/live_samples.h \
	runtime/adapters/malloc/entry.c runtime/adapters/malloc/optional.def \
	runtime/adapters/malloc/next.c runtime/adapters/malloc/next.h \
	runtime/adapters/malloc/sampling.c runtime/adapters/malloc/sampling.h \
	runtime/adapters/malloc/usage.c runtime/adapters/malloc/usage.h
runtime_adapters_libmemgc_preload_la_LIBADD = runtime/preload/libjoining.la \
	runtime/libexports.la runtime/libunwinder.la
# now: binding on first use would run the loader inside malloc(), on a stack that may be tiny.
# separate-code: exports_withdraw() changes the protection of the symbol table's pages.
runtime_adapters_libmemgc_preload_la_LDFLAGS = -module -avoid-version -shared \
	-Wl,-z,now,-z,separate-code,-z,nodelete \
	-Wl,--version-script=$(srcdir)/runtime/preload/preload.map
EXTRA_runtime_adapters_libmemgc_preload_la_DEPENDENCIES = runtime/preload/preload.map

include runtime/adapters/runtimes.mk
