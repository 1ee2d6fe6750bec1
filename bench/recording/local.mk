if ENABLE_TOOLS
benchmarks += bench/recording/run.sh
bench_programs += bench/plain-size
bench_plain_size_SOURCES = bench/recording/plain-size.c
bench_plain_size_LDADD = trace/libcodec.la
endif
