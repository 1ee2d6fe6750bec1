noinst_LTLIBRARIES += tools/libsymbols.la
tools_libsymbols_la_SOURCES = \
	tools/symbols/allocators.c tools/symbols/debuginfo.c tools/symbols/debuginfo.h \
	tools/symbols/files.c tools/symbols/files.h tools/symbols/names.c tools/symbols/names.h \
	tools/symbols/ranges.c tools/symbols/ranges.h tools/symbols/symbols.c \
	tools/symbols/symbols.h tools/symbols/symtab.c tools/symbols/symtab.h
tools_libsymbols_la_LIBADD = $(ELFUTILS_LIBS) $(LIBIBERTY_LIBS)
tools_memgc_LDADD += tools/libsymbols.la
