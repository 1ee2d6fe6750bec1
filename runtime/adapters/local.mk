# The library that `memgc record` preloads: the producer and every adapter. It needs libc alone.

pkglib_LTLIBRARIES += runtime/adapters/libmemgc-preload.la
runtime_adapters_libmemgc_preload_la_SOURCES = runtime/adapters/adapter.h \
	runtime/adapters/adapter_table.c runtime/preload/adapters.c \
	runtime/preload/last_snapshot.c runtime/preload/libc_entries.c \
	runtime/preload/exec_environment.c runtime/preload/exec_environment.h runtime/preload/attach_entry.c \
	runtime/preload/dlopen_hook.c runtime/preload/memory_locks.c runtime/preload/sandboxes.c \
	runtime/preload/child_ends.c runtime/preload/exec_hooks.c \
	runtime/preload/not_for_musl.c runtime/preload/old_glibc.c runtime/preload/old_glibc.h \
	runtime/preload/own_mappings.c runtime/preload/own_mappings.h \
	runtime/preload/sampled_call.c runtime/preload/sampled_call.h \
	runtime/preload/small_stacks.c runtime/preload/small_stacks.h \
	runtime/preload/exec_program.c runtime/preload/exec_program.h
runtime_adapters_libmemgc_preload_la_LIBADD = runtime/source/libsource.la runtime/source/libtraced.la \
	runtime/preload/libjoining.la \
	runtime/libexports.la runtime/libunwinder.la
# bpftrace follows frame pointers from a probe, through these frames, to the program's.
runtime_adapters_libmemgc_preload_la_CFLAGS = $(AM_CFLAGS) -fno-omit-frame-pointer
# now: binding on first use would run the loader inside malloc(), on a stack that may be tiny.
# separate-code: exports_withdraw() changes the protection of the symbol table's pages.
# wrap: see own_mappings.c and old_glibc.c.
runtime_adapters_libmemgc_preload_la_LDFLAGS = -module -avoid-version -shared \
	-Wl,-z,now,-z,separate-code,-z,nodelete \
	-Wl,--wrap=mmap,--wrap=munmap \
	-Wl,--wrap=_dl_find_object,--wrap=gettid,--wrap=stat,--wrap=fstat,--wrap=pthread_sigmask \
	-Wl,--wrap=pthread_key_create,--wrap=pthread_setspecific,--wrap=pthread_mutex_trylock \
	-Wl,--wrap=pthread_getspecific,--wrap=__isoc23_strtol,--wrap=__isoc23_strtoull,--wrap=getdents64 \
	-Wl,--version-script=$(srcdir)/runtime/preload/preload.map
EXTRA_runtime_adapters_libmemgc_preload_la_DEPENDENCIES = runtime/preload/preload.map

include runtime/adapters/malloc/local.mk
include runtime/adapters/mmap/local.mk
include runtime/adapters/ocaml/local.mk
include runtime/adapters/boehm/local.mk
include runtime/adapters/python/local.mk
