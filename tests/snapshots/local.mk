EXTRA_DIST += tests/snapshots/support.sh tests/snapshots/collected.c tests/snapshots/sqlite.c
EXTRA_DIST += tests/snapshots/growing.cc tests/snapshots/bump_malloc.c

if ENABLE_TOOLS
script_tests += tests/snapshots/snapshots.sh tests/snapshots/snapshots-new-glibc.sh
script_tests += tests/snapshots/limits.sh tests/snapshots/cores.sh tests/snapshots/core_files.sh
script_tests += tests/snapshots/views.sh tests/snapshots/unrecorded.sh
script_tests += tests/snapshots/unrecorded-new-glibc.sh
script_tests += tests/snapshots/allocators.sh
check_PROGRAMS += tests/snapshots/listing
system_tests += tests/snapshots/memcheck.sh
check_PROGRAMS += tests/snapshots/losing tests/snapshots/running
check_PROGRAMS += tests/snapshots/reaching tests/snapshots/read_core
tests_snapshots_read_core_SOURCES = tests/snapshots/read_core.c \
	tools/heaps/block_index.c tools/heaps/heap.c tools/heaps/process_layout.c \
	tools/heaps/root_set.c tools/heaps/glibc/chunks.c tools/heaps/glibc/glibc_walker.c \
	tools/heaps/glibc/mapped_chunks.c \
	tools/heaps/jemalloc/jemalloc_walker.c tools/heaps/jemalloc/page_map.c \
	tools/heaps/jemalloc/thread_caches.c \
	tools/heaps/mimalloc/mimalloc_walker.c tools/heaps/mimalloc/segments.c \
	tools/heaps/tcmalloc/tables.c tools/heaps/tcmalloc/tcmalloc_walker.c \
	tools/heaps/libgc/libgc_walker.c tools/target/core_file.c tools/target/core_target.c \
	tools/target/core_gaps.c tools/target/modules.c tools/target/target.c
if X86_64
tests_snapshots_read_core_SOURCES += tools/target/machine_x86_64.c tools/target/stub_x86_64.S
else
tests_snapshots_read_core_SOURCES += tools/target/machine_none.c
endif
# It stops no thread, so the machine's functions for that are dropped with all that they call.
tests_snapshots_read_core_CFLAGS = $(AM_CFLAGS) -ffunction-sections
tests_snapshots_read_core_LDFLAGS = $(AM_LDFLAGS) -Wl,--gc-sections
tests_snapshots_read_core_LDADD = tools/symbols/libsymbols.la tools/support/libsupport.la
if HAVE_CHECK
unit_tests += tests/snapshots/room
tests_snapshots_room_SOURCES = tests/snapshots/room.c tools/target/headroom.c \
	tools/target/live_memory.c tools/target/snapshot_way.c
tests_snapshots_room_LDADD = tools/target/libproc.la tools/support/libsupport.la $(unit_libs)
unit_tests += tests/snapshots/block_index
tests_snapshots_block_index_SOURCES = tests/snapshots/block_index.c tools/heaps/block_index.c
tests_snapshots_block_index_LDADD = tools/support/libsupport.la $(unit_libs)
endif
endif
