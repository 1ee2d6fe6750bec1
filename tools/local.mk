# Each folder adds to tools_memgc_SOURCES and tools_memgc_LDADD. Only convenience libraries of ours
# go there, so that tools/memgc is a real executable and not a libtool wrapper.

if ENABLE_TOOLS
bin_PROGRAMS += tools/memgc
tools_memgc_SOURCES = tools/main.c tools/commands.def
tools_memgc_LDADD =
AM_CPPFLAGS += $(ELFUTILS_CFLAGS) $(JANSSON_CFLAGS) $(ZLIB_CFLAGS) $(ZSTD_CFLAGS)

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = tools/completion/memgc

include tools/record/local.mk
include tools/bpftrace/local.mk
include tools/doctor/local.mk
include tools/top/local.mk
include tools/elf/local.mk
include tools/views/local.mk
include tools/export/local.mk

# The libraries that the others use come last.
include tools/analysis/local.mk
include tools/symbols/local.mk
include tools/cli/local.mk
endif
