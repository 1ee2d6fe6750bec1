noinst_LTLIBRARIES += tools/analysis/libanalysis.la
tools_analysis_libanalysis_la_SOURCES = \
	tools/analysis/analysis.c tools/analysis/analysis.h \
	tools/analysis/block_accounts.c \
	tools/analysis/call_tree.c tools/analysis/call_tree.h \
	tools/analysis/cells.c tools/analysis/cells.h \
	tools/analysis/endings.c tools/analysis/endings.h \
	tools/analysis/facts.c \
	tools/analysis/filter.c tools/analysis/filter.h \
	tools/analysis/groups.c tools/analysis/groups.h \
	tools/analysis/heap_contents.c tools/analysis/heap_contents.h \
	tools/analysis/histogram.c tools/analysis/histogram.h \
	tools/analysis/history.c tools/analysis/history.h \
	tools/analysis/holder_changes.c tools/analysis/holder_changes.h \
	tools/analysis/holder_profile.c tools/analysis/holder_profile.h \
	tools/analysis/holders.c tools/analysis/holders.h \
	tools/analysis/hop_sites.c tools/analysis/hop_sites.h \
	tools/analysis/lifetimes.c tools/analysis/lifetimes.h \
	tools/analysis/live_blocks.c tools/analysis/live_blocks.h \
	tools/analysis/locator.c tools/analysis/locator.h \
	tools/analysis/mapping_blocks.c \
	tools/analysis/merged_scan.c tools/analysis/merged_scan.h \
	tools/analysis/naming.c \
	tools/analysis/native_frames.c tools/analysis/native_frames.h \
	tools/analysis/own_site.c tools/analysis/own_site.h \
	tools/analysis/pattern.c tools/analysis/pattern.h \
	tools/analysis/pause_stats.c tools/analysis/pause_stats.h \
	tools/analysis/peak.c tools/analysis/peak.h \
	tools/analysis/processes.c tools/analysis/processes.h \
	tools/analysis/root_paths.c tools/analysis/root_paths.h \
	tools/analysis/rows.c \
	tools/analysis/series.c tools/analysis/series.h \
	tools/analysis/stacks.c tools/analysis/stacks.h \
	tools/analysis/state.h \
	tools/analysis/unnamed.c tools/analysis/unnamed.h \
	tools/analysis/weight.c tools/analysis/weight.h \
	tools/analysis/live/capped_profile.c tools/analysis/live/capped_profile.h \
	tools/analysis/live/growth_scan.c tools/analysis/live/growth_scan.h \
	tools/analysis/live/rates.c tools/analysis/live/rates.h \
	tools/analysis/live/row_tags.c tools/analysis/live/row_tags.h \
	tools/analysis/live/run_follower.c tools/analysis/live/run_follower.h \
	tools/analysis/live/run_profile.c tools/analysis/live/run_profile.h \
	tools/analysis/live/run_sum.c tools/analysis/live/run_sum.h \
	tools/analysis/live/trace_follower.c tools/analysis/live/trace_follower.h \
	tools/analysis/rss/account.c tools/analysis/rss/account.h \
	tools/analysis/rss/footprint.c tools/analysis/rss/footprint.h \
	tools/analysis/rss/mapped_sites.c tools/analysis/rss/mapped_sites.h \
	tools/analysis/rss/run_trend.c tools/analysis/rss/run_trend.h \
	tools/analysis/rss/trend.c tools/analysis/rss/trend.h \
	tools/analysis/verdicts/array_growth.c tools/analysis/verdicts/array_growth.h \
	tools/analysis/verdicts/callers.c tools/analysis/verdicts/callers.h \
	tools/analysis/verdicts/comparison.c tools/analysis/verdicts/comparison.h \
	tools/analysis/verdicts/exit_frees.c tools/analysis/verdicts/exit_frees.h \
	tools/analysis/verdicts/growth.c tools/analysis/verdicts/growth.h \
	tools/analysis/verdicts/job.c tools/analysis/verdicts/job.h \
	tools/analysis/verdicts/leaks.c tools/analysis/verdicts/leaks.h \
	tools/analysis/verdicts/outcomes.c tools/analysis/verdicts/outcomes.h \
	tools/analysis/verdicts/verdict.c tools/analysis/verdicts/verdict.h
tools_analysis_libanalysis_la_LIBADD = -lm
tools_memgc_LDADD += tools/analysis/libanalysis.la
