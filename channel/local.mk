noinst_LTLIBRARIES += channel/libchannel.la
channel_libchannel_la_SOURCES = channel/child_ends.h channel/exec_notes.h \
	channel/handshake.h channel/attach_entry.h \
	channel/adapter_switches.h runtime/adapters/adapters.def channel/heap_directory.h \
	channel/entry_table.h channel/messages.h channel/pool.c channel/pool.h \
	channel/stall_flag.c channel/stall_flag.h
