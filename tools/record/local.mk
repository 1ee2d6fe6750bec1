noinst_LTLIBRARIES += tools/librecord.la
tools_librecord_la_SOURCES = tools/record/command.c tools/record/job.h \
	tools/record/archive.c tools/record/archive.h \
	tools/record/environment.c tools/record/environment.h \
	tools/record/flight.c tools/record/flight.h \
	tools/record/meter.c tools/record/meter.h \
	tools/record/names.c tools/record/names.h \
	tools/record/notices.c tools/record/notices.h \
	tools/record/obstacles.c tools/record/obstacles.h \
	tools/record/recorder.c tools/record/recorder.h \
	tools/record/request.c tools/record/request.h \
	tools/record/session.c tools/record/session.h \
	tools/record/supervisor.c tools/record/supervisor.h \
	tools/record/window.c tools/record/window.h
tools_librecord_la_CPPFLAGS = $(AM_CPPFLAGS) -DBINDIR='"$(bindir)"' -DPKGLIBDIR='"$(pkglibdir)"'
tools_librecord_la_LIBADD = runtime/libencoder.la runtime/libgeometric.la trace/libcodec.la
tools_memgc_LDADD += tools/librecord.la
