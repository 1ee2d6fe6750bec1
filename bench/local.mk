EXTRA_DIST += $(benchmarks) bench/measure.sh
EXTRA_PROGRAMS += $(bench_programs)

# `make bench benchmarks=bench/NAME.sh` runs one of them.
bench: all $(bench_programs)
	$(AM_V_at)for script in $(benchmarks); do bash $(srcdir)/$$script || exit; done
.PHONY: bench

include bench/collector/local.mk
include bench/recording/local.mk
include bench/malloc/local.mk
include bench/decoder/local.mk
include bench/runtimes/local.mk
