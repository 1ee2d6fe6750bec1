tools_memgc_SOURCES += \
	tools/views/diff.c tools/views/dump.c tools/views/info.c tools/views/pauses.c \
	tools/views/report.c tools/views/why.c \
	tools/views/flat.c tools/views/flat.h \
	tools/views/groups.c tools/views/groups.h \
	tools/views/histogram.c tools/views/histogram.h \
	tools/views/leaks.c tools/views/leaks.h \
	tools/views/lifetimes.c tools/views/lifetimes.h \
	tools/views/rss.c tools/views/rss.h \
	tools/views/summary.c tools/views/summary.h \
	tools/views/tree.c tools/views/tree.h \
	tools/views/view.c tools/views/view.h
