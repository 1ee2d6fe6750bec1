if ENABLE_TOOLS
benchmarks += bench/decoder/export.sh
bench_programs += tests/export/write-trace

benchmarks += bench/decoder/report.sh
bench_programs += bench/decoder/known bench/decoder/synthesize
bench_decoder_synthesize_LDADD = trace/libcodec.la
endif
