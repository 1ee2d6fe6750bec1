/* Follows the interpreter's life, which has no hook for its start:
 *
 *   BOUND     Only arenas are wrapped, since start-up may still replace the allocators.
 *   STARTING  The first arena shows that it has chosen them. Frames and objects are sampled.
 *   RUNNING   It is initialised, and has been asked to call settle() with the GIL.
 *   ENDED     It has been finalised. The program may start another, or unload it.
 */
#include "runtime/adapters/python/python.h"

#include "runtime/adapters/python/collections.h"
#include "runtime/adapters/python/cpython.h"
#include "runtime/adapters/python/frames.h"
#include "runtime/adapters/python/objects.h"
#include "runtime/loader/exports.h"
#include "runtime/loader/headers.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum phase { STOPPED, SEARCHING, BOUND, STARTING, RUNNING, ENDED };

static _Atomic enum phase phase;
static struct malloc_witness witness;
static bool may_be_unloaded;
static bool awaits_exit; /* the GIL guards it */

static bool advance(enum phase from, enum phase to)
{
    return phase == from && atomic_compare_exchange_strong(&phase, &from, to);
}

static void on_finalized(void)
{
    awaits_exit = false;
    python_collections_forget();
    if (advance(RUNNING, ENDED) && may_be_unloaded)
        memgc_producer_set_interpreter(NULL);
}

/* Brings what needs the GIL in line with the phase. */
static int settle(void *unused)
{
    (void)unused;
    if (phase != RUNNING) {
        python_collections_unwatch();
        return 0;
    }
    if (!awaits_exit)
        awaits_exit = cpython.Py_AtExit(on_finalized) == 0;
    python_collections_watch();
    if (python_objects_use_malloc())
        python_objects_unwrap(); /* it served only to see the start */
    return 0;
}

static bool is_running(void)
{
    return cpython.Py_IsInitialized() && !cpython.is_finalizing();
}

static bool tick(void);

/* An interpreter that is started again may have lost every hook, so only a stack can show it. */
static void walk(struct weave *weave, bool in_handler)
{
    if (!in_handler && phase != RUNNING && is_running())
        tick();
    python_frames_walk(weave, in_handler);
}

static void begin_sampling(void)
{
    static const struct producer_interpreter interpreter = {"python", walk, python_frames_describe};
    python_arenas_wrap();
    python_objects_wrap();
    memgc_producer_set_interpreter(&interpreter);
}

/* Returns whether it is waiting for the interpreter to be initialised. */
static bool tick(void)
{
    if (advance(BOUND, STARTING) || advance(ENDED, STARTING))
        begin_sampling();
    if (phase == STARTING && is_running() && advance(STARTING, RUNNING) &&
        cpython.Py_AddPendingCall(settle, NULL) != 0)
        advance(RUNNING, STARTING);
    return phase == STARTING;
}

static void refuse(const char *fault)
{
    char text[256];
    snprintf(text, sizeof text,
             "this Python %s, so its stacks have native frames only, and its small objects and "
             "collections are not seen",
             fault);
    memgc_producer_notice(text);
    phase = STOPPED;
}

static void adopt(const struct link_map *module)
{
    static bool is_prepared;
    const char *fault = cpython_bind(module);
    if (fault) {
        refuse(fault);
        return;
    }
    if (!is_prepared)
        python_objects_prepare(&witness, tick);
    is_prepared = true;
    may_be_unloaded = !loader_is_permanent(module);
    phase = BOUND;
    python_arenas_wrap();
    if (!is_running())
        return;
    tick();
    if (!python_objects_wrap())
        memgc_producer_notice("Python's allocator already has a hook, such as tracemalloc's, so "
                              "its small objects are not seen");
}

void python_meet(const struct link_map *module)
{
    bool is_free = phase == SEARCHING || (may_be_unloaded && (phase == BOUND || phase == ENDED));
    if (!is_free || !cpython_is_in(module))
        return;
    int saved_errno = errno;
    adopt(module);
    errno = saved_errno;
}

void python_start(const struct malloc_witness *new_witness)
{
    const char *wanted = getenv("MEMGC_PYTHON");
    if ((wanted && strcmp(wanted, "0") == 0) || !advance(STOPPED, SEARCHING))
        return;
    witness = *new_witness;
    const struct link_map *module = exports_first_module();
    for (; module && phase == SEARCHING; module = module->l_next)
        python_meet(module);
}

void python_stop(void)
{
    enum phase last = atomic_exchange(&phase, STOPPED);
    memgc_producer_set_interpreter(NULL);
    if (last < BOUND || (may_be_unloaded && (last == BOUND || last == ENDED)))
        return;
    int saved_errno = errno;
    python_objects_unwrap();
    python_arenas_unwrap();
    if (is_running())
        cpython.Py_AddPendingCall(settle, NULL);
    errno = saved_errno;
}

bool python_holds_heap(const void *caller)
{
    return phase >= STARTING && python_objects_use_mimalloc() &&
           loader_module_at(caller).map == cpython.module;
}
