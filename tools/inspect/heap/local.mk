tools_memgc_SOURCES += \
	tools/inspect/heap/boehm.c tools/inspect/heap/boehm.h \
	tools/inspect/heap/capture.c tools/inspect/heap/capture.h \
	tools/inspect/heap/parcels.c tools/inspect/heap/parcels.h \
	tools/inspect/heap/copy.c tools/inspect/heap/copy.h \
	tools/inspect/heap/frozen.c tools/inspect/heap/frozen.h \
	tools/inspect/heap/glibc.c tools/inspect/heap/glibc.h \
	tools/inspect/heap/report.c tools/inspect/heap/report.h \
	tools/inspect/heap/roots.c tools/inspect/heap/roots.h \
	tools/inspect/heap/samples.c tools/inspect/heap/samples.h \
	tools/inspect/heap/search.c tools/inspect/heap/search.h \
	tools/inspect/heap/spans.c tools/inspect/heap/spans.h \
	tools/inspect/heap/standstill.c tools/inspect/heap/standstill.h \
	tools/inspect/heap/threads.c tools/inspect/heap/threads.h \
	tools/inspect/heap/trails.c tools/inspect/heap/trails.h \
	tools/inspect/heap/yama.c tools/inspect/heap/yama.h \
	tools/inspect/heap/chain.h tools/inspect/heap/findings.h \
	tools/inspect/heap/glibc_chunks.c tools/inspect/heap/searcher.c
