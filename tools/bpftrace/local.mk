tools_memgc_SOURCES += \
	tools/bpftrace/addresses.c tools/bpftrace/addresses.h \
	tools/bpftrace/bpftrace_command.c \
	tools/bpftrace/fold.c tools/bpftrace/fold.h \
	tools/bpftrace/tracee.c tools/bpftrace/tracee.h \
	tools/bpftrace/tracer.c tools/bpftrace/tracer.h
AM_CPPFLAGS += -DPKGDATADIR='"$(pkgdatadir)"'
