tools_memgc_SOURCES += \
	tools/attach/attachment.c tools/attach/attachment.h \
	tools/attach/entry_patches.c tools/attach/entry_patches.h \
	tools/attach/injection.c tools/attach/injection.h \
	tools/attach/patch_plan.c tools/attach/patch_plan.h \
	tools/attach/preload.c tools/attach/preload.h \
	tools/attach/refusal.c tools/attach/refusal.h
tools_memgc_LDADD += $(CAPSTONE_LIBS)
AM_CPPFLAGS += $(CAPSTONE_CFLAGS) -DBINDIR='"$(bindir)"' -DPKGLIBDIR='"$(pkglibdir)"'
