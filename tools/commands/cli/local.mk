noinst_LTLIBRARIES += tools/commands/cli/libcli.la
tools_commands_cli_libcli_la_SOURCES = \
	tools/commands/cli/command.c tools/commands/cli/command.h tools/commands/cli/help.c \
	tools/commands/cli/suggest.c
tools_memgc_LDADD += tools/commands/cli/libcli.la
