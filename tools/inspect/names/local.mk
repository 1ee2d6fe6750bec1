tools_memgc_SOURCES += \
	tools/inspect/heap/chain.h \
	tools/inspect/names/classes.c tools/inspect/names/classes.h \
	tools/inspect/names/dwarf_index.c tools/inspect/names/dwarf_index.h \
	tools/inspect/names/fields.c tools/inspect/names/fields.h \
	tools/inspect/names/library_rules.c tools/inspect/names/library_rules.h \
	tools/inspect/names/locals.c tools/inspect/names/locals.h \
	tools/inspect/names/modules.c tools/inspect/names/modules.h \
	tools/inspect/names/origins.c tools/inspect/names/origins.h \
	tools/inspect/names/path_names.c tools/inspect/names/path_names.h \
	tools/inspect/names/shape.h tools/inspect/names/shape_text.c \
	tools/inspect/names/shapes.c tools/inspect/names/shapes.h \
	tools/inspect/names/thread_locals_x86_64.c \
	tools/inspect/names/types.c tools/inspect/names/types.h
