#define SDT_PROVIDER pythongc

#include "runtime/adapters/python/gc_callback.h"

#include "base/scopes.h"
#include "runtime/adapters/python/cpython.h"
#include "runtime/adapters/python/objects.h"
#include "runtime/source/pauses.h"
#include "runtime/unwind/stack_bounds.h"

#include <limits.h>
#include <stdatomic.h>

enum { OLDEST_GENERATION = 2, TAKES_AN_ARRAY = 0x80, CALLBACK_ARGUMENTS = 2 };
enum { FUNCTION_METHOD = 16, FUNCTION_SELF = 24, FUNCTION_VECTORCALL = 48, MODULE_SLOTS = 72 };

/* The callback's `self` is a tuple, so that an interpreter frees it all as it ends. Interpreters
 * with a GIL each may collect at once, so each has its `struct timed_pause`, in a bytes object. */
enum { SELF_PROGRAM_CALLBACKS, SELF_PAUSE, SELF_LENGTH };

/* PyModuleDef_Slot */
struct py_module_slot {
    int kind;
    int (*function)(void *module);
};

static const char *const causes[] = {"generation 0", "generation 1", "generation 2"};

static _Atomic size_t callbacks_offset; /* in an interpreter's state */
static _Atomic unsigned long offset_version;
static void (*_Atomic after_collection)(void);
static _Atomic uint64_t minors, majors, words_at_minor;

static void begin(struct timed_pause *pause, long generation)
{
    pause->sink = memgc_record_sink();
    pause->cause = causes[generation];
    if (generation == OLDEST_GENERATION) {
        pause->kind = SINK_PAUSE_MAJOR;
        pause->sequence = ++majors;
        probe_major_collection__entry(python_arenas_words(), pause->sequence, pause->cause);
    } else {
        uint64_t words = python_objects_allocated_words();
        uint64_t before = atomic_exchange(&words_at_minor, words);
        pause->kind = SINK_PAUSE_MINOR;
        pause->sequence = ++minors;
        pause->allocated_words = words > before ? words - before : 0;
    }
    pause_begin(pause);
}

static void end(struct timed_pause *pause)
{
    uint64_t duration_ns = pause_end(pause);
    if (pause->kind == SINK_PAUSE_MAJOR)
        probe_major_collection__return(0, 0, duration_ns, python_arenas_words(), pause->sequence);
}

static struct timed_pause *pause_of(void *self)
{
    return (void *)((char *)cpython.PyTuple_GetItem(self, SELF_PAUSE) + PY_BYTES_DATA);
}

static void *program_callbacks_of(void *self)
{
    return cpython.PyTuple_GetItem(self, SELF_PROGRAM_CALLBACKS);
}

/* A callback may change the list, so its length is read at each step. */
static void call_each(const char *callbacks, void *const *arguments)
{
    for (size_t i = 0; i < py_word_at(callbacks, PY_OBJECT_LENGTH); i++) {
        void *callback = cpython.PyList_GetItem(callbacks, (ssize_t)i);
        cpython.Py_IncRef(callback);
        void *result = cpython.PyObject_Vectorcall(callback, arguments, CALLBACK_ARGUMENTS, NULL);
        if (!result && cpython.layout.minor_version < 14)
            cpython.PyErr_WriteUnraisable(callback);
        else if (!result)
            cpython.format_unraisable("Exception ignored while calling GC callback %R", callback);
        cpython.Py_DecRef(result);
        cpython.Py_DecRef(callback);
    }
}

static void *on_collection(void *self, void *const *arguments, ssize_t count)
{
    cpython.Py_IncRef(cpython.none);
    if (count != CALLBACK_ARGUMENTS)
        return cpython.none;
    void *number = cpython.PyDict_GetItemString(arguments[1], "generation");
    long generation = number ? cpython.PyLong_AsLong(number) : -1;
    bool is_known = generation >= 0 && generation <= OLDEST_GENERATION;
    const char *phase = is_known ? cpython.PyUnicode_AsUTF8(arguments[0]) : NULL;
    cpython.PyErr_Clear();

    struct timed_pause *pause = pause_of(self);
    bool is_start = phase && strcmp(phase, "start") == 0;
    if (is_start)
        begin(pause, generation);
    call_each(program_callbacks_of(self), arguments);
    if (!is_start && pause->start_ns != 0) {
        end(pause);
        after_collection();
    }
    return cpython.none;
}

/* Python's own way into a C function counts as a level of recursion. So a collection at the limit
 * would print an error. The top bit of `count` is a flag. */
static void *call_directly(const char *function, void *const *arguments, size_t count, void *names)
{
    (void)names;
    return on_collection((void *)py_pointer_at(function, FUNCTION_SELF), arguments,
                         (ssize_t)(count & SSIZE_MAX));
}

static struct py_method method = {"memgc_collection", on_collection, TAKES_AN_ARRAY, NULL};

static bool points_to_list(const char *interpreter, size_t offset)
{
    struct address_range readable = {0};
    uintptr_t object = py_word_at(interpreter, offset);
    return object != 0 && object % sizeof object == 0 &&
           memgc_unwind_reach(&readable, object, object + PY_OBJECT_LENGTH) &&
           py_pointer_at((const char *)object, PY_OBJECT_TYPE) == cpython.PyList_Type;
}

/* The collector's state moves between releases of one version. Its garbage and its callbacks are
 * the first two lists side by side in an interpreter's state. */
static void find_callbacks(const char *interpreter)
{
    enum { SEARCHED_BYTES = 16 << 10, WORD = sizeof(void *) };
    KEEP_ERRNO;
    for (size_t offset = WORD; offset < SEARCHED_BYTES; offset += WORD) {
        if (points_to_list(interpreter, offset) && points_to_list(interpreter, offset - WORD)) {
            callbacks_offset = offset;
            offset_version = cpython.version;
            return;
        }
    }
}

bool python_collector_exists(const char *interpreter)
{
    if (offset_version != cpython.version)
        find_callbacks(interpreter);
    return offset_version == cpython.version && py_pointer_at(interpreter, callbacks_offset);
}

static void **callbacks_in(char *interpreter)
{
    return (void **)(interpreter + callbacks_offset);
}

static bool is_collecting(const char *interpreter)
{
    return py_int_at(interpreter, callbacks_offset - cpython.layout.gc_collecting);
}

/* The `self` of the interpreter's callback, or NULL if it is not watched. */
static void *watcher_in(char *interpreter)
{
    const char *callbacks = *callbacks_in(interpreter);
    if (!callbacks || py_word_at(callbacks, PY_OBJECT_LENGTH) == 0)
        return NULL;
    const char *first = cpython.PyList_GetItem(callbacks, 0);
    bool is_ours = first && py_pointer_at(first, PY_OBJECT_TYPE) == cpython.PyCFunction_Type &&
                   py_pointer_at(first, FUNCTION_METHOD) == (const char *)&method;
    return is_ours ? (void *)py_pointer_at(first, FUNCTION_SELF) : NULL;
}

static int show_program_callbacks(void *module)
{
    void *self = watcher_in(cpython_interpreter());
    return self ? cpython.PyModule_AddObjectRef(module, "callbacks", program_callbacks_of(self))
                : 0;
}

static struct py_module_slot **slots_of_gc_module(void)
{
    const struct py_built_in *built_in = *cpython.PyImport_Inittab;
    while (built_in->name && strcmp(built_in->name, "gc") != 0)
        built_in++;
    return built_in->name ? (void *)((char *)built_in->define() + MODULE_SLOTS) : NULL;
}

/* An import of gc takes its `callbacks` from the collector. This adds a last step to every such
 * import, which puts the program's own list there. Returns false if that is not in place. */
static bool extend_gc_module(void)
{
    enum { SLOT_EXECUTE = 2, MAX_SLOTS = 16 };
    static struct py_module_slot extended[MAX_SLOTS];
    static atomic_flag is_busy = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&is_busy))
        return false;
    struct py_module_slot **slots = slots_of_gc_module();
    size_t count = 0;
    while (slots && *slots && (*slots)[count].kind != 0)
        count++;
    if (count > 0 && count + 2 <= MAX_SLOTS && *slots != extended) {
        memcpy(extended, *slots, count * sizeof *extended);
        extended[count] = (struct py_module_slot){SLOT_EXECUTE, show_program_callbacks};
        extended[count + 1] = (struct py_module_slot){0};
        *slots = extended;
    }
    bool is_extended = slots && *slots == extended;
    atomic_flag_clear(&is_busy);
    return is_extended;
}

/* Nothing in it is tracked, so that gc.get_objects() does not show it. */
static void *new_callbacks(void *program_callbacks)
{
    const struct timed_pause idle = {.heap_words = python_arenas_words};
    void *pause = cpython.PyBytes_FromStringAndSize(&idle, sizeof idle);
    void *self = pause ? cpython.PyTuple_Pack(SELF_LENGTH, program_callbacks, pause) : NULL;
    void *function = self ? cpython.PyCFunction_NewEx(&method, self, NULL) : NULL;
    void *callbacks = function ? cpython.PyList_New(0) : NULL;
    if (callbacks && cpython.PyList_Append(callbacks, function) == 0) {
        *(__typeof__(call_directly) **)((char *)function + FUNCTION_VECTORCALL) = call_directly;
        cpython.PyObject_GC_UnTrack(self);
        cpython.PyObject_GC_UnTrack(function);
        cpython.PyObject_GC_UnTrack(callbacks);
    } else {
        cpython.Py_DecRef(callbacks);
        callbacks = NULL;
    }
    cpython.Py_DecRef(function);
    cpython.Py_DecRef(self);
    cpython.Py_DecRef(pause);
    return callbacks;
}

/* Takes over the caller's reference. */
static void replace_callbacks(char *interpreter, void *callbacks)
{
    void *old = *callbacks_in(interpreter);
    *callbacks_in(interpreter) = callbacks;
    cpython.Py_DecRef(old);
}

void python_collections_watch(char *interpreter, void (*after)(void))
{
    if (is_collecting(interpreter) || watcher_in(interpreter) || !extend_gc_module())
        return;
    after_collection = after;
    struct py_saved_state saved = cpython_save_state();
    void *callbacks = new_callbacks(*callbacks_in(interpreter));
    if (callbacks)
        replace_callbacks(interpreter, callbacks);
    cpython_restore_state(saved);
}

/* Our list stays in two cases. During a collection, the collector would go on at index 1 of the
 * program's list, and so call a second time what on_collection() has called. And if gc was being
 * imported while our list was put in, the module has it, and the program's callbacks are in it. */
void python_collections_unwatch(char *interpreter)
{
    void *self = watcher_in(interpreter);
    if (!self || pause_of(self)->start_ns != 0)
        return;
    void *callbacks = program_callbacks_of(self);
    bool would_repeat = is_collecting(interpreter) && py_word_at(callbacks, PY_OBJECT_LENGTH) > 1;
    bool is_shared = py_int_at(*callbacks_in(interpreter), PY_OBJECT_REFERENCES) > 1;
    if (would_repeat || is_shared)
        return;
    cpython.Py_IncRef(callbacks);
    replace_callbacks(interpreter, callbacks);
}
