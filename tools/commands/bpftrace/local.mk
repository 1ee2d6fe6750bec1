tools_memgc_SOURCES += \
	tools/commands/bpftrace/addresses.c \
	tools/commands/bpftrace/bpftrace.c \
	tools/commands/bpftrace/fold.c \
	tools/commands/bpftrace/tracee.c tools/commands/bpftrace/tracee.h \
	tools/commands/bpftrace/tracer.c tools/commands/bpftrace/tracer.h
AM_CPPFLAGS += -DPKGDATADIR='"$(pkgdatadir)"'
