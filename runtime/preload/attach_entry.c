/* The entry point for a process that was running already: see channel/attach_entry.h.
 *
 * It runs in a thread that memgc has borrowed at a moment when that held no lock of libc's, the
 * loader's or an allocator's. Its signals are blocked, and its errno is put back for it.
 */
#include "channel/attach_entry.h"

#include "channel/adapter_switches.h"
#include "runtime/loader/exports.h"
#include "runtime/loader/headers.h"
#include "runtime/preload/adapters.h"
#include "runtime/preload/detours.h"
#include "runtime/preload/joining.h"
#include "runtime/producer/process.h"

#include <errno.h>

/* Held during a visit and during a fork, so that no child gets half of a visit's changes. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Gives a sink to each copy of libmemgc, or NULL to take it back. */
static void offer_sink(const struct sink *sink)
{
    for (const struct link_map *map = exports_first_module(); map; map = map->l_next) {
        struct loaded_module module = loader_module_at(map->l_ld);
        struct extent note = loader_note(&module, SINK_NOTE_OWNER, SINK_NOTE_TYPE);
        if (note.bytes != sizeof(int32_t))
            continue;
        sink_adopter *adopt = (sink_adopter *)(note.start + *(const int32_t *)note.start);
        if (!adopt(sink))
            memgc_producer_notice("the program is recording its libmemgc heaps itself, so they "
                                  "are not in this trace");
    }
}

static void step_in(const void *context)
{
    const struct attach_request *visit = context;
    detours_open();
    adapters_arrive(visit->disabled_adapters & 1u << ADAPTER_python);
    if (visit->action == ATTACH_RECORD)
        offer_sink(memgc_record_sink());
}

static void step_aside(const void *context)
{
    (void)context;
    offer_sink(NULL);
    detours_close();
    adapters_depart();
}

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void after_fork(void)
{
    pthread_mutex_unlock(&lock);
}

/* Handlers that are added during a fork are not run for it, so these come in pairs. */
__attribute__((constructor)) static void exclude_forks(void)
{
    if (exports_came_late())
        pthread_atfork(before_fork, after_fork, after_fork);
}

static int carry_out(const struct attach_request *visit)
{
    if (visit->action == ATTACH_LEAVE) {
        joining_leave(&visit->invitation);
        if (exports_came_late() && !adapters_are_wanted())
            detours_hold_modules(step_aside, NULL);
        return 0;
    }
    int error = visit->action == ATTACH_RECORD ? joining_accept(&visit->invitation) : 0;
    if (error)
        return error;
    if (exports_came_late())
        detours_hold_modules(step_in, visit);
    if (visit->action == ATTACH_RECORD)
        adapters_introduce();
    return 0;
}

__attribute__((visibility("default"))) int
visit_process(const struct attach_request *visit) __asm__(ATTACH_ENTRY);

int visit_process(const struct attach_request *visit)
{
    /* A thread that is forking may be waiting for this one. */
    if (pthread_mutex_trylock(&lock) != 0)
        return -EAGAIN;
    int cancellation;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    bool entered = producer_enter();
    int error = carry_out(visit);
    if (entered)
        producer_leave();
    pthread_setcancelstate(cancellation, NULL);
    pthread_mutex_unlock(&lock);
    return error;
}
