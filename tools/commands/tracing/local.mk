tools_memgc_SOURCES += \
	tools/commands/tracing/addresses.c \
	tools/commands/tracing/bpftrace.c \
	tools/commands/tracing/fold.c \
	tools/commands/tracing/probe_files.c tools/commands/tracing/probe_files.h \
	tools/commands/tracing/script.c tools/commands/tracing/script.h \
	tools/commands/tracing/session.c tools/commands/tracing/session.h \
	tools/commands/tracing/stap.c \
	tools/commands/tracing/tracee.c tools/commands/tracing/tracee.h \
	tools/commands/tracing/tracer.c tools/commands/tracing/tracer.h \
	tools/commands/tracing/words.c tools/commands/tracing/words.h
AM_CPPFLAGS += -DPKGDATADIR='"$(pkgdatadir)"' -DTAPSETDIR='"$(tapsetdir)"'
