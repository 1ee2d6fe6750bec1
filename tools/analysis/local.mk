noinst_LTLIBRARIES += tools/analysis/libanalysis.la
tools_analysis_libanalysis_la_SOURCES = \
	tools/analysis/analysis.c tools/analysis/analysis.h \
	tools/analysis/ledger.c tools/analysis/rows.c tools/analysis/state.h \
	tools/analysis/call_tree.c tools/analysis/call_tree.h \
	tools/analysis/cells.c tools/analysis/cells.h \
	tools/analysis/digest.c tools/analysis/digest.h \
	tools/analysis/facts.c tools/analysis/filter.c tools/analysis/filter.h \
	tools/analysis/fates.c tools/analysis/fates.h \
	tools/analysis/footprint.c tools/analysis/footprint.h \
	tools/analysis/groups.c tools/analysis/groups.h \
	tools/analysis/growth.c tools/analysis/growth.h \
	tools/analysis/staircase.c tools/analysis/staircase.h \
	tools/analysis/histogram.c tools/analysis/histogram.h \
	tools/analysis/history.c tools/analysis/history.h \
	tools/analysis/leaks.c tools/analysis/leaks.h \
	tools/analysis/locator.c tools/analysis/locator.h \
	tools/analysis/live_blocks.c tools/analysis/live_blocks.h \
	tools/analysis/comparison.c tools/analysis/comparison.h \
	tools/analysis/lifetimes.c tools/analysis/lifetimes.h \
	tools/analysis/pause_stats.c tools/analysis/pause_stats.h \
	tools/analysis/peak.c tools/analysis/peak.h \
	tools/analysis/hop_sites.c tools/analysis/hop_sites.h \
	tools/analysis/root_paths.c tools/analysis/root_paths.h \
	tools/analysis/rss_account.c tools/analysis/rss_account.h \
	tools/analysis/processes.c tools/analysis/processes.h tools/analysis/survey.c \
	tools/analysis/mapped_sites.c tools/analysis/mapped_sites.h tools/analysis/mappings.c \
	tools/analysis/naming.c tools/analysis/own_site.c tools/analysis/own_site.h \
	tools/analysis/pattern.c tools/analysis/pattern.h \
	tools/analysis/rates.c tools/analysis/rates.h \
	tools/analysis/series.c tools/analysis/series.h \
	tools/analysis/stacks.c tools/analysis/stacks.h \
	tools/analysis/unnamed.c tools/analysis/unnamed.h \
	tools/analysis/tally.c tools/analysis/tally.h \
	tools/analysis/run_profile.c tools/analysis/run_profile.h \
	tools/analysis/run_watch.c tools/analysis/run_watch.h \
	tools/analysis/watch.c tools/analysis/watch.h \
	tools/analysis/weight.c tools/analysis/weight.h
tools_analysis_libanalysis_la_LIBADD = -lm
tools_memgc_LDADD += tools/analysis/libanalysis.la
