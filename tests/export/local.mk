if ENABLE_TOOLS
check_PROGRAMS += tests/export/write-trace
tests_export_write_trace_LDADD = trace/libcodec.la

script_tests += tests/export/command.sh tests/export/folded.sh tests/export/perfetto.sh
system_tests += tests/export/pprof.sh tests/export/page.sh
EXTRA_DIST += tests/export/traces.sh \
	tests/export/browser.mjs tests/export/node.d.ts tests/export/page.mjs \
	tests/export/page-driver.mjs tests/export/page-investigation.mjs
endif
