/* All that the adapter knows of CPython: the functions that it calls, and where each version keeps
 * the members that it reads. Python's headers are not used, since one library serves every version.
 */
#ifndef RUNTIME_ADAPTERS_PYTHON_CPYTHON_H
#define RUNTIME_ADAPTERS_PYTHON_CPYTHON_H

#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* PyMemAllocatorEx */
struct py_allocator {
    void *context;
    void *(*malloc)(void *context, size_t size);
    void *(*calloc)(void *context, size_t count, size_t size);
    void *(*realloc)(void *context, void *old, size_t size);
    void (*free)(void *context, void *block);
};

enum py_domain { PY_DOMAIN_MEMORY = 1, PY_DOMAIN_OBJECTS = 2 };

/* PyObjectArenaAllocator */
struct py_arena_allocator {
    void *context;
    void *(*take)(void *context, size_t size);
    void (*give_back)(void *context, void *arena, size_t size);
};

/* PyMethodDef, with the flag METH_FASTCALL */
struct py_method {
    const char *name;
    void *(*function)(void *self, void *const *arguments, ssize_t count);
    int flags;
    const char *documentation;
};

/* struct _inittab */
struct py_built_in {
    const char *name;
    void *(*define)(void);
};

/* Offsets in bytes that all versions share. */
enum {
    PY_OBJECT_REFERENCES = 0, /* the low half counts in every version */
    PY_OBJECT_TYPE = 8,
    PY_OBJECT_LENGTH = 16, /* of a string, bytes or a list, or of code in units */
    PY_BYTES_DATA = 32,
    PY_STRING_STATE = 32,
    PY_CODE_FILE = 112,
    PY_CODE_QUALIFIED_NAME = 128,
    PY_CODE_LINE_TABLE = 136,
    PY_THREAD_INTERPRETER = 16,
    PY_FRAME_INSTRUCTION = 56,
    PY_FRAME_IS_ENTRY = 68,  /* 3.11 only */
    PY_CFRAME_PREVIOUS = 16, /* 3.11 only */
};

/* Offsets in bytes that differ. */
struct py_layout {
    unsigned minor_version;
    /* The thread state points to the frame, or before 3.13 to a _PyCFrame that does. */
    unsigned thread_frame;
    bool has_cframes;
    unsigned cframe_frame;
    /* From 3.12, each call of the evaluation loop begins with a frame of its own on the C stack. */
    bool has_entry_frames;
    unsigned frame_code, frame_previous, frame_owner;
    unsigned code_first_line, code_first_traceable, code_instructions;
    unsigned ascii_data, string_data;
    /* From 3.13, where _Py_DebugOffsets describes a thread state's frame, and a frame. */
    unsigned debug_thread_frame, debug_frame, debug_frame_owner;
    /* How far the collector's flag `collecting` lies before its callbacks. */
    unsigned gc_collecting;
    /* About where an interpreter has its free list of floats. */
    unsigned float_free_list;
    /* From 3.14: how many free lists there are, and which holds the keys of dicts. Those with a bit
     * in the mask hold Python's own scratch memory, which no program can keep. */
    unsigned free_lists, keys_free_list;
    uint64_t scratch_free_lists;
};

struct cpython {
    struct py_layout layout;
    const struct link_map *module;
    unsigned long version;
    const char *runtime; /* _PyRuntime */

    /* The state of the thread that has the GIL; from 3.12, NULL unless that is the caller. */
    const char *(*running_thread)(void);
    void (*format_unraisable)(const char *format, ...); /* from 3.13 */
    int (*is_finalizing)(void);
    const char *(*allocator_name)(void); /* NULL if some allocator has a hook */

    void *none;

#define SYMBOL(name, type) __typeof__(type) *name; // NOLINT(bugprone-macro-parentheses)
#include "runtime/adapters/python/cpython.def"
#undef SYMBOL
};

/* Valid once cpython_bind() has accepted a module. */
extern __attribute__((visibility("hidden"))) struct cpython cpython;

bool cpython_is_in(const struct link_map *module);

/* Fills in `cpython`, and checks the layout against what the interpreter says of itself. Returns
 * NULL, or else what is wrong, as the end of a sentence that begins "this Python". */
const char *cpython_bind(const struct link_map *module);

/* Between these two, a thread that has the GIL may make and drop simple objects, even from inside
 * the allocator: no collection starts, and the program's exception is kept. */
struct py_saved_state {
    void *type, *value, *traceback;
    bool collects;
};
struct py_saved_state cpython_save_state(void);
void cpython_restore_state(struct py_saved_state saved);

static inline const char *py_pointer_at(const char *base, size_t offset)
{
    const char *pointer;
    memcpy(&pointer, base + offset, sizeof pointer);
    return pointer;
}

static inline uint64_t py_word_at(const char *base, size_t offset)
{
    return (uintptr_t)py_pointer_at(base, offset);
}

static inline int py_int_at(const char *base, size_t offset)
{
    int number;
    memcpy(&number, base + offset, sizeof number);
    return number;
}

/* The interpreter whose GIL the caller holds, or NULL. */
static inline char *cpython_interpreter(void)
{
    const char *thread = cpython.running_thread();
    return thread ? (char *)py_pointer_at(thread, PY_THREAD_INTERPRETER) : NULL;
}

#endif
