tools_memgc_SOURCES += \
	tools/paths/chain.h \
	tools/paths/findings.c tools/paths/findings.h \
	tools/paths/findings_writer.c tools/paths/findings_writer.h \
	tools/paths/heap_search.c tools/paths/heap_search.h \
	tools/paths/heap_summary.c tools/paths/heap_summary.h \
	tools/paths/names/classes.c tools/paths/names/classes.h \
	tools/paths/names/debug_modules.c tools/paths/names/debug_modules.h \
	tools/paths/names/dwarf_index.c tools/paths/names/dwarf_index.h \
	tools/paths/names/fields.c tools/paths/names/fields.h \
	tools/paths/names/library_rules.c tools/paths/names/library_rules.h \
	tools/paths/names/locals.c tools/paths/names/locals.h \
	tools/paths/names/origins.c tools/paths/names/origins.h \
	tools/paths/names/path_names.c tools/paths/names/path_names.h \
	tools/paths/names/shapes.c tools/paths/names/shapes.h \
	tools/paths/names/thread_locals_x86_64.c \
	tools/paths/names/types.c tools/paths/names/types.h \
	tools/paths/path_builder.c tools/paths/path_builder.h \
	tools/paths/sampled_blocks.c tools/paths/sampled_blocks.h \
	tools/paths/searcher.c tools/paths/searcher.h
