# libcodec is the whole library, for the command and the recorder to link in.
noinst_LTLIBRARIES += trace/libcodec.la
trace_libcodec_la_SOURCES = \
	trace/allocators.def trace/allocators.h trace/bytes.h trace/facts.h trace/fault.h \
	trace/extra.h trace/extra_reader.c trace/extra_writer.c \
	trace/packet_input.c trace/packet_input.h \
	trace/location_codec.c trace/location_codec.h \
	trace/locks.c trace/locks.h \
	trace/packet.c trace/packet.h \
	trace/reader.c trace/writer.c \
	trace/stack_codec.c trace/stack_codec.h \
	trace/owned_table.c trace/owned_table.h
trace_libcodec_la_LIBADD = base/libbase.la

lib_LTLIBRARIES += trace/libmemgc-trace.la
trace_libmemgc_trace_la_SOURCES =
trace_libmemgc_trace_la_LIBADD = trace/libcodec.la
trace_libmemgc_trace_la_LDFLAGS = -version-info 1:1:1 \
	-Wl,--version-script=$(srcdir)/trace/libmemgc-trace.map
EXTRA_trace_libmemgc_trace_la_DEPENDENCIES = trace/libmemgc-trace.map

pkginclude_HEADERS += trace/include/memgc/trace.h
pkgconfig_DATA += trace/memgc-trace.pc
EXTRA_DIST += trace/libmemgc-trace.map trace/memgc-trace.pc.in
dist_pkgdata_DATA += trace/memgc.tsdl
