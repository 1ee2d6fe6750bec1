/* The entry point for a process that was running already: see channel/attach_entry.h.
 *
 * It runs in a thread that memgc has stopped at a point where it held no lock of libc's, the
 * loader's or an allocator's. Its signals are blocked, and its errno is put back for it.
 */
#include "channel/attach_entry.h"

#include "runtime/adapters/adapter.h"
#include "runtime/loader/headers.h"
#include "runtime/preload/preload.h"
#include "runtime/producer/process_state.h"
#include "runtime/source/source.h"

#include <errno.h>

/* Held during a request and during a fork, so that no child gets half of a request's changes. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* Gives a sink to each copy of libmemgc, or NULL to take it back. */
static void set_collector_sinks(const struct sink *sink)
{
    for (const struct link_map *map = exports_first_module(); map; map = map->l_next) {
        struct loaded_module module = loader_module_at(map->l_ld);
        struct address_range note = loader_note(&module, SINK_NOTE_OWNER, SINK_NOTE_TYPE);
        if (range_bytes(note) != sizeof(int32_t))
            continue;
        uintptr_t adopt = note.start + *(const int32_t *)note.start;
        const Elf64_Phdr *code = loader_segment_at(&module, PT_LOAD, (const void *)adopt);
        if (!code || !(code->p_flags & PF_X))
            memgc_producer_notice("a tool such as patchelf has moved the note by which libmemgc is "
                                  "found, so its heaps are not in this trace");
        else if (!((sink_adopter *)adopt)(sink))
            memgc_producer_notice("the program is recording its libmemgc heaps itself, so they "
                                  "are not in this trace");
    }
}

static void start_intercepting(const void *context)
{
    const struct attach_request *request = context;
    entries_set_wanted(true);
    adapters_start(request->disabled_adapters);
    if (request->action == ATTACH_RECORD)
        set_collector_sinks(memgc_record_sink());
}

static void stop_intercepting(const void *context)
{
    (void)context;
    set_collector_sinks(NULL);
    entries_set_wanted(false);
    memory_locks_stay();
    ADAPTERS_CALL(stop);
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

static void list_entries(void)
{
    libc_entries_list();
    ADAPTERS_CALL(list_entries);
}

static int handle_request(const struct attach_request *request)
{
    if (request->action == ATTACH_PREPARE)
        return exports_came_late() ? entries_prepare(list_entries) : 0;
    if (request->action == ATTACH_LEAVE) {
        joining_leave(&request->invitation);
        if (exports_came_late() && memgc_process_rate() == 0 && !source_is_traced())
            exports_with_modules_locked(stop_intercepting, NULL);
        return 0;
    }
    int error = request->action == ATTACH_RECORD ? joining_accept(&request->invitation) : 0;
    if (error)
        return error;
    if (exports_came_late())
        exports_with_modules_locked(start_intercepting, request);
    if (request->action == ATTACH_RECORD) {
        snapshots_watch_attached_exit();
        ADAPTERS_CALL(recording_began);
    }
    return 0;
}

EXPORT int attach_entry(const struct attach_request *request) __asm__(ATTACH_ENTRY);

int attach_entry(const struct attach_request *request)
{
    /* A thread that is forking may be waiting for this one. */
    if (pthread_mutex_trylock(&lock) != 0)
        return -EAGAIN;
    DISABLE_CANCELLATION;
    PRODUCER_GUARD;
    int error = handle_request(request);
    pthread_mutex_unlock(&lock);
    return error;
}
