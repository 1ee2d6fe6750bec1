tools_memgc_SOURCES += tools/commands/mark.c tools/commands/probes.c tools/commands/record.c \
	tools/commands/tracers.c
tools_memgc_SOURCES += \
	tools/commands/export.c \
	tools/commands/diff.c tools/commands/dump.c tools/commands/info.c tools/commands/pauses.c \
	tools/commands/report/report.c \
	tools/commands/why/answer.h tools/commands/why/json.c tools/commands/why/text.c \
	tools/commands/why/why.c \
	tools/commands/report/endings_section.c \
	tools/commands/report/flat.c \
	tools/commands/view/group_names.c \
	tools/commands/report/leaks_section.c tools/commands/report/mappings_section.c \
	tools/commands/report/missing_names.c \
	tools/commands/report/rss_section.c \
	tools/commands/report/summary_section.c tools/commands/report/sections.h \
	tools/commands/report/tree.c tools/commands/report/verdict_section.c \
	tools/commands/view/filter_options.c \
	tools/commands/view/run_snapshot.c tools/commands/view/run_snapshot.h \
	tools/commands/view/reading.c tools/commands/view/view.c tools/commands/view/view.h
