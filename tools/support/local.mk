noinst_LTLIBRARIES += tools/support/libcli.la
tools_support_libcli_la_SOURCES = \
	tools/commands/cli/command.c tools/commands/cli/command.h tools/commands/cli/help.c \
	tools/support/json.c tools/support/json.h \
	tools/support/memory.c tools/support/memory.h \
	tools/support/message.c tools/support/message.h \
	tools/support/output.c tools/support/output.h \
	tools/support/path.c tools/support/path.h \
	tools/commands/cli/suggest.c tools/commands/cli/suggest.h \
	tools/support/text.c tools/support/text.h \
	tools/support/units.c tools/support/units.h
tools_support_libcli_la_LIBADD = $(JANSSON_LIBS) -lm
tools_memgc_LDADD += tools/support/libcli.la
