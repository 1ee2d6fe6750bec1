noinst_LTLIBRARIES += tools/analysis/libanalysis.la
tools_analysis_libanalysis_la_SOURCES = \
	tools/analysis/analysis.c tools/analysis/analysis.h \
	tools/analysis/ledger.c tools/analysis/rows.c tools/analysis/state.h \
	tools/analysis/filter.c tools/analysis/filter.h \
	tools/analysis/groups.c tools/analysis/groups.h \
	tools/analysis/histogram.c tools/analysis/histogram.h \
	tools/analysis/live_blocks.c tools/analysis/live_blocks.h \
	tools/analysis/naming.c tools/analysis/naming.h \
	tools/analysis/resolver.c tools/analysis/resolver.h \
	tools/input/byte_stream.c tools/input/byte_stream.h \
	tools/analysis/stacks.c tools/analysis/stacks.h \
	tools/input/trace_file.c tools/input/trace_file.h \
	tools/analysis/weight.c tools/analysis/weight.h
tools_analysis_libanalysis_la_LIBADD = $(ZLIB_LIBS) $(ZSTD_LIBS) -lm
tools_memgc_LDADD += tools/analysis/libanalysis.la trace/libcodec.la
