tools_memgc_SOURCES += \
	tools/tracers/addresses.c tools/tracers/addresses.h \
	tools/tracers/bpftrace.c \
	tools/tracers/command_line.c tools/tracers/command_line.h \
	tools/tracers/fold.c \
	tools/tracers/probe_files.c tools/tracers/probe_files.h \
	tools/tracers/script.c tools/tracers/script.h \
	tools/tracers/stap.c \
	tools/tracers/tracer.c tools/tracers/tracer.h \
	tools/tracers/tracing.c tools/tracers/tracing.h
AM_CPPFLAGS += -DPKGDATADIR='"$(pkgdatadir)"' -DTAPSETDIR='"$(tapsetdir)"'
