tools_memgc_SOURCES += \
	tools/top/history.c tools/top/history.h \
	tools/top/launch.c tools/top/launch.h \
	tools/top/table.c tools/top/table.h \
	tools/top/top.c tools/top/top.h tools/top/plain.c tools/top/summary.c tools/top/top_command.c \
	tools/top/watch.c tools/top/watch.h
tools_memgc_LDADD += -lm

if HAVE_NCURSES
tools_memgc_SOURCES += \
	tools/top/chart.c tools/top/chart.h \
	tools/top/screen.c tools/top/screen.h \
	tools/top/terminal.c tools/top/terminal.h
tools_memgc_LDADD += $(NCURSES_LIBS)
endif
