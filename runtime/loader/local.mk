noinst_LTLIBRARIES += runtime/libloader.la runtime/libexports.la
runtime_libloader_la_SOURCES = runtime/loader/headers.c runtime/loader/headers.h \
	runtime/loader/files.c runtime/loader/files.h
# For the preloaded library alone.
runtime_libexports_la_SOURCES = runtime/loader/exports.c runtime/loader/exports.h \
	runtime/loader/dynamic.c runtime/loader/dynamic.h runtime/loader/interpose.h \
	runtime/loader/imports.c runtime/loader/imports.h \
	runtime/loader/entries.c runtime/loader/entries.h \
	runtime/loader/near_pages.c runtime/loader/near_pages.h
if X86_64
runtime_libexports_la_SOURCES += \
	runtime/loader/code_patch_x86_64.c runtime/loader/code_patch.h
endif
