#define SDT_PROVIDER pythongc

#include "runtime/adapters/python/collections.h"

#include "base/clock.h"
#include "runtime/adapters/python/cpython.h"
#include "runtime/adapters/python/objects.h"
#include "runtime/sink.h"
#include "sdt/probes.h"

enum { OLDEST_GENERATION = 2, TAKES_A_TUPLE = 1 };

static const char *const causes[] = {"generation 0", "generation 1", "generation 2"};

/* The GIL guards all of these. An interpreter runs one collection at a time. */
static void *callback;
static uint64_t minors, majors;
static uint64_t words_at_minor, minor_words;
static uint64_t start_ns; /* 0 between collections */

static void begin(long generation)
{
    if (generation == OLDEST_GENERATION) {
        majors++;
        probe_major_collection__entry(python_arenas_words(), majors, causes[generation]);
        probe_major_slice__entry(python_arenas_words(), majors);
    } else {
        minors++;
        minor_words = python_objects_allocated_words() - words_at_minor;
        words_at_minor += minor_words;
        probe_minor_collection__entry(minor_words, minors, causes[generation]);
    }
    if (start_ns == 0)
        memgc_record_sink()->collecting(true);
    start_ns = monotonic_ns();
}

static void end(long generation)
{
    struct sink_pause pause = {
        .size = sizeof pause,
        .kind = generation == OLDEST_GENERATION ? SINK_PAUSE_MAJOR : SINK_PAUSE_MINOR,
        .start_ns = start_ns,
        .duration_ns = monotonic_ns() - start_ns,
        .cause = causes[generation],
    };
    start_ns = 0;
    uint64_t heap_words = python_arenas_words();
    if (generation == OLDEST_GENERATION) {
        probe_major_slice__return(0, pause.duration_ns, heap_words, majors);
        probe_major_collection__return(0, 0, pause.duration_ns, heap_words, majors);
    } else {
        probe_minor_collection__return(0, pause.duration_ns, minor_words, heap_words, minors);
    }
    const struct sink *sink = memgc_record_sink();
    sink->collecting(false);
    sink->pause(&pause);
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
    else if (start_ns != 0)
        end(generation);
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
    if (start_ns != 0)
        memgc_record_sink()->collecting(false);
    callback = NULL;
    start_ns = 0;
}
