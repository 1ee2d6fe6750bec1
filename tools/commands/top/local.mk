tools_memgc_SOURCES += \
	tools/commands/top/top_command.c tools/commands/top/plain.c tools/commands/top/summary_lines.c \
	tools/commands/top/launch.c \
	tools/commands/top/site_table.c \
	tools/commands/top/top.c tools/commands/top/top.h
tools_memgc_LDADD += -lm

if HAVE_NCURSES
tools_memgc_SOURCES += \
	tools/commands/top/screen.c \
	tools/commands/top/terminal.c tools/commands/top/terminal.h
tools_memgc_LDADD += $(NCURSES_LIBS)
endif
