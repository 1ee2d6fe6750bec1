EXTRA_DIST += $(benchmarks) bench/measure.sh \
	bench/malloc/churn.py bench/malloc/index.sql bench/malloc/templates.cc \
	bench/malloc/trees.lua bench/malloc/workloads.sh
EXTRA_PROGRAMS += $(bench_programs)

# `make bench benchmarks=bench/NAME.sh` runs one of them.
bench: all $(bench_programs) $(check_LTLIBRARIES)
	$(AM_V_at)for script in $(benchmarks); do bash $(srcdir)/$$script || exit; done
.PHONY: bench

include bench/collector/local.mk

if ENABLE_TOOLS
benchmarks += bench/recording/run.sh
bench_programs += bench/plain-size
bench_plain_size_SOURCES = bench/recording/plain-size.c
bench_plain_size_LDADD = trace/libcodec.la

benchmarks += bench/recording/recorder.sh
bench_programs += bench/stall
bench_stall_SOURCES = bench/recording/stall.c

benchmarks += bench/malloc/malloc.sh
bench_programs += bench/malloc/walk
bench_malloc_walk_LDADD = runtime/libunwinder.la

benchmarks += bench/verdicts/run.sh
bench_programs += bench/verdicts/subject bench/verdicts/hoard
bench_verdicts_subject_LDADD = -lm
bench_verdicts_hoard_LDADD = trace/libcodec.la

benchmarks += bench/verdicts/field.sh
EXTRA_DIST += bench/verdicts/field/app.py bench/verdicts/field/daemon.c \
	bench/verdicts/field/load.py bench/verdicts/field/plugin.c bench/verdicts/field/score.jq \
	bench/verdicts/field/service.cc bench/verdicts/field/services.sh \
	bench/verdicts/field/worker.lua bench/verdicts/field/worker.php

benchmarks += bench/rss/servers.sh

if X86_64
benchmarks += bench/attach/attach.sh bench/attach/services.sh bench/attach/soak.sh
bench_programs += tests/harmless/behave
bench_programs += bench/attach/steps
bench_attach_steps_SOURCES = bench/attach/steps_x86_64.c
check_LTLIBRARIES += bench/attach/stopwatch.la
bench_attach_stopwatch_la_LDFLAGS = -module -avoid-version -shared -rpath /nowhere
endif

benchmarks += bench/snapshots/run.sh bench/snapshots/memcheck.sh
bench_programs += bench/snapshots/heap

benchmarks += bench/decoder/export.sh
bench_programs += tests/export/write-trace

benchmarks += bench/serve/run.sh
bench_programs += tests/serve/wanderer

benchmarks += bench/decoder/report.sh
bench_programs += bench/decoder/known bench/decoder/synthesize
bench_decoder_synthesize_LDADD = trace/libcodec.la
endif

benchmarks += bench/runtimes/runtimes.sh bench/runtimes/python.sh
EXTRA_DIST += bench/runtimes/holdings.py
