noinst_LTLIBRARIES += tools/input/libinput.la
tools_input_libinput_la_SOURCES = \
	tools/input/byte_stream.c tools/input/byte_stream.h \
	tools/input/trace_file.c tools/input/trace_file.h \
	tools/input/trace_list.c tools/input/trace_list.h
tools_input_libinput_la_LIBADD = $(ZLIB_LIBS) $(ZSTD_LIBS)
tools_memgc_LDADD += tools/input/libinput.la trace/libcodec.la
