script_tests += tests/release/callers.sh
EXTRA_DIST += tests/release/README.md tests/release/0.1.0 tests/release/0.2.0 \
	tests/release/old_source.c tests/release/check.h \
	tests/release/collector.c tests/release/copy.c tests/release/source.c
