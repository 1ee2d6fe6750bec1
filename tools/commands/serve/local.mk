# The server is a program of its own, so that memgc does not load libmicrohttpd and its TLS library.
serve_shared_sources = tools/commands/serve/serve_command.c tools/commands/serve/serve_command.h
tools_memgc_SOURCES += $(serve_shared_sources) tools/commands/serve/exec_server.c

if HAVE_MICROHTTPD
bin_PROGRAMS += tools/memgc-serve
tools_memgc_serve_SOURCES = $(serve_shared_sources) $(format_sources) \
	tools/commands/serve/address.c tools/commands/serve/address.h \
	tools/commands/serve/http.c tools/commands/serve/http.h \
	tools/commands/serve/server_main.c \
	tools/commands/serve/page.c tools/commands/serve/page.h \
	tools/commands/serve/server.c tools/commands/serve/server.h \
	tools/commands/view/filter_options.c tools/commands/view/reading.c \
	tools/formats/metrics.c tools/formats/metrics.h
tools_memgc_serve_LDADD = $(tools_memgc_LDADD) $(MICROHTTPD_LIBS)
endif
