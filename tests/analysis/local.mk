if ENABLE_TOOLS
check_LTLIBRARIES += tests/analysis/libscript.la
tests_analysis_libscript_la_SOURCES = tests/analysis/script.c tests/analysis/script.h
analysis_libs = tests/analysis/libscript.la tools/analysis/libanalysis.la \
	tools/input/libinput.la trace/libcodec.la \
	tools/languages/liblanguages.la tools/symbols/libsymbols.la tools/commands/cli/libcli.la \
	tools/support/libsupport.la

if HAVE_CHECK
unit_tests += tests/analysis/call_tree tests/analysis/leaks tests/analysis/series
tests_analysis_call_tree_LDADD = $(analysis_libs) $(unit_libs)
unit_tests += tests/analysis/facts
tests_analysis_facts_LDADD = $(analysis_libs) $(unit_libs)
tests_analysis_leaks_LDADD = $(analysis_libs) $(unit_libs)
unit_tests += tests/analysis/peak
tests_analysis_peak_LDADD = $(analysis_libs) $(unit_libs)
tests_analysis_series_LDADD = $(analysis_libs) $(unit_libs)
endif
endif
