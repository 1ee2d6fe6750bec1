if ENABLE_TOOLS
check_LTLIBRARIES += tests/analysis/libscript.la
tests_analysis_libscript_la_SOURCES = tests/analysis/script.c tests/analysis/script.h
analysis_libs = tests/analysis/libscript.la tools/analysis/libanalysis.la \
	tools/input/libinput.la trace/libcodec.la \
	tools/symbols/libsymbols.la tools/commands/cli/libcli.la \
	tools/support/libsupport.la
endif
