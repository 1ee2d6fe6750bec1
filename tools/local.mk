# Each folder adds to tools_memgc_SOURCES and tools_memgc_LDADD. Only convenience libraries of ours
# go there, so that tools/memgc is a real executable and not a libtool wrapper.

if ENABLE_TOOLS
bin_PROGRAMS += tools/memgc
tools_memgc_SOURCES = tools/main.c tools/commands.def
tools_memgc_LDADD =
AM_CPPFLAGS += $(ELFUTILS_CFLAGS) $(JANSSON_CFLAGS) $(ZLIB_CFLAGS) $(ZSTD_CFLAGS) $(LZMA_CFLAGS) \
	$(MICROHTTPD_CFLAGS)

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = tools/completion/memgc

include tools/recorder/local.mk
include tools/tracers/local.mk
include tools/commands/doctor/local.mk
include tools/commands/top/local.mk
include tools/target/local.mk
include tools/attach/local.mk
include tools/heaps/local.mk
include tools/paths/local.mk
include tools/elf/local.mk
include tools/commands/local.mk
include tools/formats/local.mk
include tools/commands/serve/local.mk

# The libraries that the others use come last.
include tools/analysis/local.mk
include tools/commands/cli/local.mk
include tools/input/local.mk
include tools/languages/local.mk
include tools/symbols/local.mk
include tools/support/local.mk
endif
