tools_memgc_SOURCES += \
	tools/recorder/descendants.c tools/recorder/descendants.h \
	tools/recorder/flight/flight.c tools/recorder/flight/flight.h \
	tools/recorder/flight/replaced_arrays.c tools/recorder/flight/replaced_arrays.h \
	tools/recorder/flight/window.c tools/recorder/flight/window.h \
	tools/recorder/flight/window_mappings.c tools/recorder/flight/window_mappings.h \
	tools/recorder/frame_names.c tools/recorder/frame_names.h \
	tools/recorder/heap_watch.c tools/recorder/heap_watch.h \
	tools/recorder/job.h \
	tools/recorder/lock_holder.c tools/recorder/lock_holder.h \
	tools/recorder/missed_programs.c tools/recorder/missed_programs.h \
	tools/recorder/notices.c tools/recorder/notices.h \
	tools/recorder/pages/page_counts.c tools/recorder/pages/page_counts.h \
	tools/recorder/pages/rss_readings.c tools/recorder/pages/rss_readings.h \
	tools/recorder/pending_connections.c tools/recorder/pending_connections.h \
	tools/recorder/recorder.c tools/recorder/recorder.h \
	tools/recorder/run_folders.c tools/recorder/run_folders.h \
	tools/recorder/run_state.c tools/recorder/run_state.h \
	tools/recorder/session.c tools/recorder/session.h \
	tools/recorder/shared_channel.c tools/recorder/shared_channel.h \
	tools/recorder/signals/relay.c tools/recorder/signals/relay.h \
	tools/recorder/snapshot_request.c tools/recorder/snapshot_request.h \
	tools/recorder/flight/window_snapshots.c tools/recorder/flight/window_snapshots.h \
	tools/recorder/searcher_process.c tools/recorder/searcher_process.h \
	tools/recorder/snapshot_trace.c tools/recorder/snapshot_trace.h \
	tools/recorder/snapshots.c tools/recorder/snapshots.h \
	tools/recorder/supervisor.c tools/recorder/supervisor.h \
	tools/recorder/workers.c tools/recorder/workers.h
tools_memgc_LDADD += encoder/libencoder.la

witnessdir = $(pkglibdir)
witness_PROGRAMS = tools/signal-witness
tools_signal_witness_SOURCES = tools/recorder/signals/witness.h tools/recorder/signals/witness_main.c
# Whatever runs the command in a build tree needs the witness too.
EXTRA_tools_memgc_DEPENDENCIES = tools/signal-witness$(EXEEXT)
