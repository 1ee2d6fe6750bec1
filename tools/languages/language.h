/* All that the command knows of a language. Each is one file here, and a line of languages.def.
 *
 * Any member but a language's `name` may be left out. Patterns are for fnmatch(), with its
 * extensions.
 */
#ifndef TOOLS_LANGUAGES_LANGUAGE_H
#define TOOLS_LANGUAGES_LANGUAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

struct frame_names {
    const char *function;
    const char *qualified; /* by qualified_name(), without template arguments */
    const char *file;
    const char *module;                 /* the path of the executable or library; "" if unknown */
    const struct language *interpreter; /* that ran the frame; NULL for machine code */
};

/* Without debug information, a frame's file is its module. */
static inline bool frame_has_source(const struct frame_names *frame)
{
    return strcmp(frame->file, frame->module) != 0;
}

/* The frames that are not the user's. One that matches any member is in the library. */
struct library_rules {
    const char *functions; /* qualified names */
    const char *files;
    const char *modules;       /* without their folder */
    const char *runtime;       /* qualified names of functions that allocate for their callers */
    const char *runtime_files; /* whose other functions are the runtime's if it called them */
    bool (*holds)(const struct frame_names *frame); /* for what no one pattern can tell */
};

/* How `memgc mark` puts a probe in an x86-64 function. */
struct mark_rules {
    const char *provider;
    const char *arguments; /* a file does not say how many there are, so the first six registers */
    const char *symbols;   /* of the language's functions */
    const char *never_called;
    size_t (*prologue_bytes)(const unsigned char *code, size_t size); /* the probe follows these */
    /* A new string, by which the user may also name the function, or NULL. */
    char *(*alias)(const char *symbol);
};

/* A heap whose blocks memgc does not sample, and the signs of it in a file of code. One is enough.
 */
struct unseen_heap {
    const char *name;   /* the text of FACT_UNSEEN_HEAP */
    const char *advice; /* what does work, as a phrase with no full stop */

    const char *symbols[3]; /* that the file defines; a first `*` stands for any prefix */
    const char *section;
    const char *message; /* among the constants of a program that has been stripped */

    bool is_allocator;      /* which is seen after all if a shared library offers it as malloc */
    const char *turned_off; /* by this NAME=VALUE in the environment */
};

struct language {
    const char *name;    /* also the text of FACT_INTERPRETER, in any case */
    const char *sources; /* a frame in such a file is judged by this language alone */
    bool is_collected;   /* its own functions call no allocator, so none is a wrapper */

    struct library_rules source_library; /* for frames in `sources`, and interpreted ones */
    struct library_rules native_library; /* for those whose language no file tells */
    /* A new string with a short name for a frame of either library, or NULL if it deserves none.
     * Without this function it is the last two parts of the qualified name. */
    char *(*hint)(const struct frame_names *frame);
    bool hints_unnamed_frames; /* otherwise their hint is their module */
    /* A new string with the name by which a frame's library is imported, or NULL. */
    char *(*package)(const struct frame_names *frame);

    const char *module_loader; /* the hint of a line that imports a module */

    /* The allocators' entry points that can be frames of a stack, because they are linked into the
     * program or inlined there. Plain shell patterns that begin with no wildcard; NULL ends them.
     */
    const char *const *allocators;
    bool (*is_allocator)(const struct frame_names *frame); /* for those that no name can tell */
    /* A new string with a symbol's name in the source, or NULL if it is not this language's. Only
     * for what the demangler of tools/symbols/ does not know. */
    char *(*demangle)(const char *symbol);

    const char *collector_symbol; /* a dynamic symbol that shows a collector with an adapter */
    const char *collected_heap;   /* a name for the memory that this collector maps */
    const char *probe_provider;   /* of the collection probes that a program may have linked in */
    struct mark_rules marks;

    const struct unseen_heap *unseen_heaps; /* one without a name ends them */
};

#define LANGUAGE(name) extern const struct language name##_language;
#include "tools/languages/languages.def"
#undef LANGUAGE

/* Two heaps of C have no sign of their own: that of a program which defines malloc with an
 * allocator that is not known here, and that of a second copy of libc. */
extern const struct unseen_heap own_malloc_heap, namespace_heap;

/* In the order of languages.def. NULL ends them. */
extern const struct language *const languages[];

/* Never NULL: a name that this build does not know gives a language with no library. */
const struct language *language_named(const char *name);

/* Whether a frame is an allocator's entry point, such as a program's own `operator new`. */
bool language_is_allocator(const struct frame_names *frame);
/* By the `demangle` of the first language that knows the symbol, or NULL. */
char *language_demangle(const char *symbol);
bool language_has_probe_provider(const char *provider);

/* No text matches a NULL pattern. */
bool language_pattern_matches(const char *pattern, const char *text);

#endif
