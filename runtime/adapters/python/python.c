/* The adapter for CPython 3.11 to 3.15: frames, small objects and collections.
 *
 * It can start before the interpreter does or while that runs, and can stop and start again, all
 * without the GIL. CPython has no hook for its own start, so the adapter follows it in phases:
 *
 *   BOUND     Only arenas are wrapped, since start-up may still replace the allocators.
 *   STARTING  The first arena shows that it has chosen them. Frames and objects are sampled.
 *   RUNNING   It is initialised. Each interpreter gets its hooks from sync_interpreter().
 *   ENDED     It has been finalised. The program may start another, or unload it.
 */
#include "runtime/adapters/adapter.h"
#include "runtime/adapters/python/cpython.h"
#include "runtime/adapters/python/frames.h"
#include "runtime/adapters/python/free_lists.h"
#include "runtime/adapters/python/gc_callback.h"
#include "runtime/adapters/python/numpy_cache.h"
#include "runtime/adapters/python/objects.h"
#include "runtime/loader/headers.h"

#include <stdio.h>

enum phase { STOPPED, SEARCHING, BOUND, STARTING, RUNNING, ENDED };

static _Atomic enum phase phase;
static bool may_be_unloaded;
static bool awaits_exit; /* the GIL guards it */

static void walk(struct stack_merge *merge, bool in_handler);
static struct producer_interpreter interpreter = {
    .name = "python", .walk = walk, .describe = python_frames_describe};

static bool advance(enum phase from, enum phase to)
{
    return phase == from && atomic_compare_exchange_strong(&phase, &from, to);
}

static void on_finalized(void)
{
    awaits_exit = false;
    python_free_lists_unwrap();
    if (advance(RUNNING, ENDED) && may_be_unloaded)
        memgc_producer_set_interpreter(&interpreter, false);
}

static void warn_of_free_lists(void)
{
    static atomic_bool has_warned;
    if (!atomic_exchange(&has_warned, true))
        memgc_producer_notice("this Python's free lists were not found, so an object that is used "
                              "again stays with the line that first made it");
}

/* Adds or removes the hooks of the interpreter whose GIL the caller holds, as the phase requires.
 * It runs at each sample of an object and after each collection, so no thread has to be awake and
 * no list of interpreters has to be kept. */
static void sync_interpreter(void)
{
    enum phase now = phase;
    char *state = now == RUNNING || now == STOPPED ? cpython_interpreter() : NULL;
    if (!state || cpython.is_finalizing() || !python_collector_exists(state))
        return;
    if (now == STOPPED) {
        python_collections_unwatch(state);
        python_free_lists_open(state);
        python_free_lists_unwrap();
        return;
    }
    python_collections_watch(state, sync_interpreter);
    if (python_objects_are_sampled() && !python_free_lists_close(state))
        warn_of_free_lists();
}

/* Runs in the main thread, if that ever runs Python again. */
static int on_pending_call(void *unused)
{
    (void)unused;
    PRODUCER_GUARD;
    if (phase == RUNNING && !awaits_exit)
        awaits_exit = cpython.Py_AtExit(on_finalized) == 0;
    sync_interpreter();
    return 0;
}

static bool is_running(void)
{
    return cpython.Py_IsInitialized() && !cpython.is_finalizing();
}

static bool poll_phase(void);

/* An interpreter that is started again may have lost every hook, so only a sample shows that it
 * runs. */
static void walk(struct stack_merge *merge, bool in_handler)
{
    if (!in_handler && phase != RUNNING && is_running())
        poll_phase();
    python_frames_walk(merge, in_handler);
}

static void begin_sampling(void)
{
    python_arenas_wrap();
    python_objects_wrap();
    memgc_producer_set_interpreter(&interpreter, true);
}

/* Returns whether it is waiting for the interpreter to be initialised. */
static bool poll_phase(void)
{
    if (advance(BOUND, STARTING) || advance(ENDED, STARTING))
        begin_sampling();
    if (phase == STARTING && is_running() && advance(STARTING, RUNNING) &&
        cpython.Py_AddPendingCall(on_pending_call, NULL) != 0)
        advance(RUNNING, STARTING);
    return phase == STARTING;
}

static void warn_unsupported(const char *fault)
{
    char text[256];
    snprintf(text, sizeof text,
             "this Python %s, so its stacks have native frames only, and its small objects and "
             "collections are not seen",
             fault);
    memgc_producer_notice(text);
    phase = STOPPED;
}

static void bind_interpreter(const struct link_map *module)
{
    static bool is_prepared;
    const char *fault = cpython_bind(module);
    if (fault) {
        warn_unsupported(fault);
        return;
    }
    if (!is_prepared)
        python_objects_prepare(poll_phase, sync_interpreter);
    is_prepared = true;
    may_be_unloaded = !loader_is_permanent(module);
    phase = BOUND;
    python_arenas_wrap();
    if (!is_running())
        return;
    poll_phase();
    if (!python_objects_wrap())
        memgc_producer_notice("Python's allocator already has a hook, such as tracemalloc's, so "
                              "its small objects are not seen");
}

static void module_loaded(const struct link_map *module)
{
    bool is_free = phase == SEARCHING || (may_be_unloaded && (phase == BOUND || phase == ENDED));
    if (is_free && cpython_is_in(module))
        bind_interpreter(module);
    if (phase >= BOUND)
        numpy_cache_close(module);
}

static void start(void)
{
    if (!advance(STOPPED, SEARCHING))
        return;
    for (const struct link_map *module = exports_first_module(); module; module = module->l_next)
        module_loaded(module);
}

static void stop(void)
{
    enum phase last = atomic_exchange(&phase, STOPPED);
    memgc_producer_set_interpreter(&interpreter, false);
    for (const struct link_map *module = exports_first_module(); module; module = module->l_next)
        numpy_cache_open(module);
    if (last < BOUND || (may_be_unloaded && (last == BOUND || last == ENDED)))
        return;
    python_objects_unwrap();
    python_arenas_unwrap();
    python_free_lists_unwrap();
    if (is_running())
        cpython.Py_AddPendingCall(on_pending_call, NULL);
}

static bool owns_mmap_call(const void *caller)
{
    return phase >= STARTING && python_objects_use_mimalloc() &&
           loader_module_at(caller).map == cpython.module;
}

const struct adapter python_adapter = {
    .start = start,
    .stop = stop,
    .module_loaded = module_loaded,
    .after_fork = python_objects_after_fork,
    .owns_mmap_call = owns_mmap_call,
};
