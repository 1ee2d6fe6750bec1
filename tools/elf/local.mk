tools_memgc_SOURCES += \
	tools/elf/binary.c tools/elf/binary.h \
	tools/elf/executable.c tools/elf/executable.h \
	tools/elf/functions.c tools/elf/functions.h \
	tools/elf/heap_signs.c tools/elf/heap_signs.h \
	tools/elf/libraries.c \
	tools/elf/marked_copy.c \
	tools/elf/probe_notes.c tools/elf/probe_notes.h
tools_memgc_LDADD += $(ELFUTILS_LIBS)
