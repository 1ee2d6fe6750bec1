if ENABLE_TOOLS
benchmarks += bench/decoder/export.sh
bench_programs += tests/export/write-trace
endif
