noinst_LTLIBRARIES += tools/support/libsupport.la
tools_support_libsupport_la_SOURCES = \
	tools/support/areas.c tools/support/areas.h \
	tools/support/json.c tools/support/json.h \
	tools/support/map.c tools/support/map.h \
	tools/support/memory.c tools/support/memory.h \
	tools/support/message.c tools/support/message.h \
	tools/support/output.c tools/support/output.h \
	tools/support/path.c tools/support/path.h \
	tools/support/process.c tools/support/process.h \
	tools/support/large_stack.c tools/support/large_stack.h \
	tools/support/spans.c tools/support/spans.h \
	tools/support/text.c tools/support/text.h \
	tools/support/units.c tools/support/units.h
tools_support_libsupport_la_LIBADD = base/libbase.la $(JANSSON_LIBS) -lm
tools_memgc_LDADD += tools/support/libsupport.la
