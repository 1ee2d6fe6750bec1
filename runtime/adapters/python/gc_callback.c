#define SDT_PROVIDER pythongc

#include "runtime/adapters/python/gc_callback.h"

#include "runtime/adapters/python/cpython.h"
#include "runtime/adapters/python/objects.h"
#include "runtime/source/pauses.h"

enum { OLDEST_GENERATION = 2, TAKES_A_TUPLE = 1 };

static const char *const causes[] = {"generation 0", "generation 1", "generation 2"};

/* The GIL guards all of these. An interpreter runs one collection at a time. */
static void *callback;
static uint64_t minors, majors;
static uint64_t words_at_minor;
static struct timed_pause current = {.heap_words = python_arenas_words};

static void begin(long generation)
{
    current.sink = memgc_record_sink();
    current.cause = causes[generation];
    if (generation == OLDEST_GENERATION) {
        current.kind = SINK_PAUSE_MAJOR;
        current.sequence = ++majors;
        probe_major_collection__entry(python_arenas_words(), majors, current.cause);
    } else {
        current.kind = SINK_PAUSE_MINOR;
        current.sequence = ++minors;
        current.allocated_words = python_objects_allocated_words() - words_at_minor;
        words_at_minor += current.allocated_words;
    }
    pause_begin(&current);
}

static void end(void)
{
    uint64_t duration_ns = pause_end(&current);
    if (current.kind == SINK_PAUSE_MAJOR)
        probe_major_collection__return(0, 0, duration_ns, python_arenas_words(), majors);
}

/* The program can reach this function, and so call it with anything. */
static void *on_collection(void *self, void *arguments)
{
    (void)self;
    void *details = cpython.PyTuple_GetItem(arguments, 1);
    void *number = details ? cpython.PyDict_GetItemString(details, "generation") : NULL;
    long generation = number ? cpython.PyLong_AsLong(number) : -1;
    bool is_known = generation >= 0 && generation <= OLDEST_GENERATION;
    const char *phase =
        is_known ? cpython.PyUnicode_AsUTF8(cpython.PyTuple_GetItem(arguments, 0)) : NULL;
    if (!phase)
        cpython.PyErr_Clear();
    else if (strcmp(phase, "start") == 0)
        begin(generation);
    else if (current.start_ns != 0)
        end();
    cpython.Py_IncRef(cpython.none);
    return cpython.none;
}

/* Fills a private module as `gc` would be. An import would show in sys.modules, and would run
 * importlib, which the program may be in the middle of. Returns a new reference, or NULL. */
static void *find_callbacks(void)
{
    const struct py_built_in *built_in = *cpython.PyImport_Inittab;
    while (built_in->name && strcmp(built_in->name, "gc") != 0)
        built_in++;
    void *module = built_in->name ? cpython.PyModule_New("gc") : NULL;
    void *callbacks = module && cpython.PyModule_ExecDef(module, built_in->define()) == 0
                          ? cpython.PyObject_GetAttrString(module, "callbacks")
                          : NULL;
    cpython.Py_DecRef(module);
    return callbacks;
}

void python_collections_watch(void)
{
    static struct py_method method = {"memgc_collection", on_collection, TAKES_A_TUPLE,
                                      "Tells memgc of each collection."};
    void *callbacks = callback ? NULL : find_callbacks();
    if (callbacks)
        callback = cpython.PyCFunction_NewEx(&method, NULL, NULL);
    if (callbacks && callback)
        cpython.PyList_Append(callbacks, callback);
    cpython.Py_DecRef(callbacks);
    cpython.PyErr_Clear();
}

void python_collections_unwatch(void)
{
    void *callbacks = callback ? find_callbacks() : NULL;
    ssize_t index = callbacks ? cpython.PySequence_Index(callbacks, callback) : -1;
    if (index >= 0)
        cpython.PySequence_DelItem(callbacks, index);
    cpython.Py_DecRef(callbacks);
    cpython.Py_DecRef(callback);
    cpython.PyErr_Clear();
    python_collections_forget();
}

void python_collections_forget(void)
{
    if (current.start_ns != 0)
        current.sink->collecting(false);
    callback = NULL;
    current.start_ns = 0;
}
