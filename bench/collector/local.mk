benchmarks += bench/collector/plain.sh bench/collector/run.sh bench/collector/scale.sh bench/collector/suite.sh \
	bench/collector/moving.sh
EXTRA_DIST += bench/collector/binary_trees.ml \
	bench/collector/suite/buffers.c bench/collector/suite/calm.c \
	bench/collector/suite/cpu-clock.c bench/collector/suite/fragment.c \
	bench/collector/suite/harness.h bench/collector/suite/interpreter.c \
	bench/collector/suite/lifetimes.c bench/collector/suite/lru.c \
	bench/collector/suite/queue.c bench/collector/suite/recursion.c \
	bench/collector/suite/search-tree.c bench/collector/suite/threads.c \
	bench/collector/suite/crowds.c bench/collector/suite/vector.c

bench_memory = bench/collector/pauses.c bench/collector/memory.h bench/collector/memory-boehm.h \
	bench/collector/memory-memgc.h

noinst_PROGRAMS += bench/binary-trees
bench_programs += bench/gcbench bench/cache
bench_binary_trees_SOURCES = bench/collector/binary-trees.c $(bench_memory)
bench_binary_trees_LDADD = runtime/libcollector.la
bench_gcbench_SOURCES = bench/collector/gcbench.c $(bench_memory)
bench_gcbench_LDADD = runtime/libcollector.la
bench_cache_SOURCES = bench/collector/cache.c $(bench_memory)
bench_cache_LDADD = runtime/libcollector.la

bench_programs += bench/root-paths
bench_root_paths_SOURCES = bench/collector/root-paths.c
bench_root_paths_LDADD = runtime/libcollector.la runtime/libmemgc-record.la
bench_root_paths_LDFLAGS = -static-libtool-libs
