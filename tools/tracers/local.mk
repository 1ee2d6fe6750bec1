tools_memgc_SOURCES += \
	tools/tracers/addresses.c \
	tools/tracers/fold.c \
	tools/tracers/probe_files.c tools/tracers/probe_files.h \
	tools/tracers/script.c tools/tracers/script.h \
	tools/tracers/session.c tools/tracers/session.h \
	tools/tracers/tracee.c tools/tracers/tracee.h \
	tools/tracers/tracer.c tools/tracers/tracer.h \
	tools/tracers/words.c tools/tracers/words.h
AM_CPPFLAGS += -DPKGDATADIR='"$(pkgdatadir)"' -DTAPSETDIR='"$(tapsetdir)"'
