tools_memgc_SOURCES += \
	tools/paths/dominators.c tools/paths/dominators.h \
	tools/paths/edges.c tools/paths/edges.h \
	tools/paths/findings.c tools/paths/findings.h \
	tools/paths/findings_writer.c tools/paths/findings_writer.h \
	tools/paths/glib_slabs.c tools/paths/glib_slabs.h \
	tools/paths/heap_graph.c tools/paths/heap_graph.h \
	tools/paths/heap_search.c tools/paths/heap_search.h \
	tools/paths/heap_summary.c tools/paths/heap_summary.h \
	tools/paths/holder_tree.c tools/paths/holder_tree.h \
	tools/paths/losses.c tools/paths/losses.h \
	tools/paths/names/block_types.c tools/paths/names/block_types.h \
	tools/paths/names/classes.c tools/paths/names/classes.h \
	tools/paths/names/debug_modules.c tools/paths/names/debug_modules.h \
	tools/paths/names/dwarf_index.c tools/paths/names/dwarf_index.h \
	tools/paths/names/fields.c tools/paths/names/fields.h \
	tools/paths/names/library_rules.c tools/paths/names/library_rules.h \
	tools/paths/names/locals.c tools/paths/names/locals.h \
	tools/paths/names/origins.c tools/paths/names/origins.h \
	tools/paths/names/route.h \
	tools/paths/names/step_text.c tools/paths/names/step_text.h \
	tools/paths/names/steps.c tools/paths/names/steps.h \
	tools/paths/names/thread_locals_x86_64.c \
	tools/paths/names/types.c tools/paths/names/types.h \
	tools/paths/node_queue.h \
	tools/paths/pools.c tools/paths/pools.h \
	tools/paths/references.c tools/paths/references.h \
	tools/paths/sampled_blocks.c tools/paths/sampled_blocks.h \
	tools/paths/searcher.c tools/paths/searcher.h
