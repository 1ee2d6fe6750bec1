tools_memgc_SOURCES += \
	tools/attach/attachment.c tools/attach/attachment.h \
	tools/attach/injection.c tools/attach/injection.h \
	tools/attach/preload.c tools/attach/preload.h \
	tools/attach/refusal.c tools/attach/refusal.h
AM_CPPFLAGS += -DBINDIR='"$(bindir)"' -DPKGLIBDIR='"$(pkglibdir)"'
