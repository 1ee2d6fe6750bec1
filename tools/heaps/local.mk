tools_memgc_SOURCES += \
	tools/heaps/block_index.c tools/heaps/block_index.h \
	tools/heaps/coverage.c tools/heaps/coverage.h \
	tools/heaps/glibc/chunks.c \
	tools/heaps/glibc/glibc.h \
	tools/heaps/glibc/glibc_walker.c \
	tools/heaps/glibc/mapped_chunks.c \
	tools/heaps/heap.c tools/heaps/heap.h \
	tools/heaps/heaps.def \
	tools/heaps/jemalloc/jemalloc.h \
	tools/heaps/jemalloc/jemalloc_walker.c \
	tools/heaps/jemalloc/page_map.c \
	tools/heaps/jemalloc/thread_caches.c \
	tools/heaps/libgc/libgc_walker.c \
	tools/heaps/mimalloc/mimalloc.h \
	tools/heaps/mimalloc/mimalloc_walker.c \
	tools/heaps/mimalloc/segments.c \
	tools/heaps/process_layout.c tools/heaps/process_layout.h \
	tools/heaps/root_set.c tools/heaps/root_set.h \
	tools/heaps/tcmalloc/tables.c \
	tools/heaps/tcmalloc/tcmalloc.h \
	tools/heaps/tcmalloc/tcmalloc_walker.c \
	tools/target/word_cursor.h
