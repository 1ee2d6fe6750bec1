EXTRA_DIST += bench/malloc/churn.py bench/malloc/index.sql bench/malloc/templates.cc \
	bench/malloc/trees.lua bench/malloc/workloads.sh

if ENABLE_TOOLS
benchmarks += bench/malloc/malloc.sh
bench_programs += bench/malloc/walk
bench_malloc_walk_LDADD = runtime/libunwinder.la
endif
