camlgc_sources = runtime/adapters/ocaml/gc_hooks.c runtime/adapters/ocaml/counters.c
camlgc_headers = runtime/adapters/ocaml/caml.h runtime/adapters/ocaml/gc_hooks.h \
	runtime/adapters/ocaml/counters.h

runtime_adapters_libmemgc_preload_la_SOURCES += $(camlgc_sources) $(camlgc_headers) \
	runtime/adapters/ocaml/ocaml.c runtime/adapters/ocaml/ocaml.h \
	runtime/adapters/ocaml/pause_queue.c
if X86_64
runtime_adapters_libmemgc_preload_la_SOURCES += \
	runtime/adapters/ocaml/closure_x86_64.S runtime/adapters/ocaml/memprof.c \
	runtime/adapters/ocaml/handover.c
else
runtime_adapters_libmemgc_preload_la_SOURCES += runtime/adapters/ocaml/memprof_none.c
endif

# The camlgc probes alone, to link into an OCaml program. It is an object file because nothing
# refers to it, so the linker would take nothing from an archive.
if ENABLE_SDT
camlgcdir = $(pkglibdir)
camlgc_DATA = runtime/adapters/camlgc.o
CLEANFILES += $(camlgc_DATA)

runtime/adapters/camlgc.o: $(camlgc_sources) $(camlgc_headers) runtime/sink.h base/clock.h \
		runtime/source/pauses.h trace/allocators.h sdt/probes.h sdt/probes.def config.h
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(COMPILE) -fPIC -fno-lto -r -nostdlib -o $@ $(filter %.c,$^)
endif
