tools_memgc_SOURCES += \
	tools/heaps/block_index.c tools/heaps/block_index.h \
	tools/heaps/glibc/chunks.c \
	tools/heaps/glibc/glibc.c tools/heaps/glibc/glibc.h \
	tools/heaps/libgc/libgc.c tools/heaps/libgc/libgc.h
