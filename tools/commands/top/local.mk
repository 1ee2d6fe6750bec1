tools_memgc_SOURCES += \
	tools/commands/top/history.c tools/commands/top/history.h \
	tools/commands/top/launch.c tools/commands/top/launch.h \
	tools/commands/top/rows.c tools/commands/top/rows.h \
	tools/commands/top/top.c tools/commands/top/top.h tools/commands/top/plain.c tools/commands/top/summary.c tools/commands/top/command.c \
	tools/commands/top/watch.c tools/commands/top/watch.h
tools_memgc_LDADD += -lm

if HAVE_NCURSES
tools_memgc_SOURCES += \
	tools/commands/top/chart.c tools/commands/top/chart.h \
	tools/commands/top/screen.c tools/commands/top/screen.h \
	tools/commands/top/terminal.c tools/commands/top/terminal.h
tools_memgc_LDADD += $(NCURSES_LIBS)
endif
