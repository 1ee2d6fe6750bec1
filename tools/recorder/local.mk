noinst_LTLIBRARIES += tools/recorder/librecorder.la
tools_recorder_librecorder_la_SOURCES = tools/commands/record.c tools/recorder/job.h \
	tools/recorder/census.c tools/recorder/census.h tools/recorder/smaps.c tools/recorder/smaps.h \
	tools/recorder/attached.c \
	tools/recorder/crew.c tools/recorder/crew.h \
	tools/recorder/environment.c \
	tools/recorder/exits.c tools/recorder/exits.h \
	tools/recorder/flight.c tools/recorder/flight.h \
	tools/recorder/lobby.c tools/recorder/lobby.h \
	tools/recorder/meter.c \
	tools/recorder/names.c \
	tools/recorder/notices.c tools/recorder/notices.h \
	tools/recorder/nudge.c tools/recorder/nudge.h \
	tools/recorder/obstacles.c \
	tools/recorder/parking.c tools/recorder/parking.h \
	tools/recorder/recorder.c \
	tools/recorder/outgrown.c tools/recorder/outgrown.h \
	tools/recorder/request.c tools/recorder/request.h \
	tools/recorder/run.c tools/recorder/run.h \
	tools/recorder/resident_pages.c tools/recorder/resident_pages.h \
	tools/recorder/window_mappings.c tools/recorder/window_mappings.h \
	tools/recorder/runs.c tools/recorder/runs.h \
	tools/recorder/session.c tools/recorder/session.h \
	tools/recorder/snapshots.c tools/recorder/snapshots.h \
	tools/recorder/stall.c \
	tools/recorder/shared_channel.c tools/recorder/shared_channel.h \
	tools/recorder/supervisor.c \
	tools/recorder/window.c tools/recorder/window.h
tools_recorder_librecorder_la_CPPFLAGS = $(AM_CPPFLAGS) \
	-DBINDIR='"$(bindir)"' -DPKGLIBDIR='"$(pkglibdir)"'
tools_recorder_librecorder_la_LIBADD = encoder/libencoder.la
tools_memgc_LDADD += tools/recorder/librecorder.la
