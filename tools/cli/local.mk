noinst_LTLIBRARIES += tools/cli/libcli.la
tools_cli_libcli_la_SOURCES = \
	tools/cli/command.c tools/cli/command.h tools/cli/help.c \
	tools/cli/json.c tools/cli/json.h \
	tools/cli/memory.c tools/cli/memory.h \
	tools/cli/message.c tools/cli/message.h \
	tools/cli/output.c tools/cli/output.h \
	tools/cli/path.c tools/cli/path.h \
	tools/cli/suggest.c tools/cli/suggest.h \
	tools/cli/text.c tools/cli/text.h \
	tools/cli/units.c tools/cli/units.h
tools_cli_libcli_la_LIBADD = $(JANSSON_LIBS) -lm
tools_memgc_LDADD += tools/cli/libcli.la
