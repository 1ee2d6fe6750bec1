noinst_LTLIBRARIES += tools/symbols/libsymbols.la
tools_symbols_libsymbols_la_SOURCES = \
	tools/symbols/coroutine_name.c tools/symbols/coroutine_name.h \
	tools/symbols/debug_files.c tools/symbols/debug_files.h \
	tools/symbols/debuginfo.c tools/symbols/debuginfo.h \
	tools/symbols/display_name.c tools/symbols/display_name.h \
	tools/symbols/perf_map.c tools/symbols/perf_map.h \
	tools/symbols/qualified_name.c tools/symbols/qualified_name.h \
	tools/symbols/mini_debuginfo.c tools/symbols/mini_debuginfo.h \
	tools/symbols/ranges.c tools/symbols/ranges.h \
	tools/symbols/symbols.c tools/symbols/symbols.h \
	tools/symbols/symtab.c tools/symbols/symtab.h
tools_symbols_libsymbols_la_LIBADD = tools/target/libproc.la $(ELFUTILS_LIBS) $(LIBIBERTY_LIBS) $(LZMA_LIBS)
tools_memgc_LDADD += tools/symbols/libsymbols.la
