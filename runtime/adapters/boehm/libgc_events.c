/* A collection is usually one pause, from its start to the end of reclaiming, and each pause is a
 * slice. In incremental mode there is no start event, and marking may be given up for now, which
 * shows as the world restarting before marking has ended.
 *
 * The sink is never called while the world is stopped, as a stopped thread may be inside it.
 */
#include "runtime/adapters/boehm/real_libgc.h"

#include "runtime/adapters/boehm/boehm_sampling.h"
#include "runtime/source/pauses.h"

#include <errno.h>

_Atomic libgc_listener boehm_programs_listener;

/* libgc's lock guards all three. */
static struct {
    uint64_t sequence; /* 0 between collections */
    uint64_t used_words_before;
    uint64_t duration_ns; /* of its earlier pauses */
} collection;

static enum stage { RUNNING, PREPARING, MARKING, MARKED } stage;
static struct timed_pause current;

static uint64_t heap_words(void)
{
    return libgc.GC_get_heap_size() / sizeof(void *);
}

/* libgc sweeps lazily, so this counts whole every page that holds a live block. */
static uint64_t used_words(void)
{
    return heap_words() - libgc.GC_get_free_bytes() / sizeof(void *);
}

static void begin_pause(void)
{
    if (collection.sequence == 0) {
        collection.sequence = libgc.GC_get_gc_no() + 1;
        collection.used_words_before = used_words();
        collection.duration_ns = 0;
        probe_major_collection__entry(heap_words(), collection.sequence, "unknown");
    }
    current = (struct timed_pause){.sink = memgc_record_sink(),
                                   .heap_words = heap_words,
                                   .kind = SINK_PAUSE_SLICE,
                                   .sequence = current.sequence + 1};
    stage = PREPARING;
    pause_begin(&current);
}

static void end_pause(bool ends_collection)
{
    if (ends_collection && collection.duration_ns == 0)
        current.kind = SINK_PAUSE_MAJOR;
    stage = RUNNING;
    collection.duration_ns += pause_end(&current);
}

static void end_collection(void)
{
    uint64_t live_words = used_words();
    uint64_t before = collection.used_words_before;
    probe_major_collection__return(live_words, before > live_words ? before - live_words : 0,
                                   collection.duration_ns, heap_words(), collection.sequence);
    collection.sequence = 0;

    boehm_sweep();
    memgc_record_sink()->usage(&(struct sink_usage){
        .size = sizeof(struct sink_usage),
        .owner = &libgc,
        .held_bytes = libgc.GC_get_heap_size(),
        .free_bytes = libgc.GC_get_free_bytes(),
    });
}

/* If the pause has reached `next_stage` already, libgc abandoned
 * the last pause without an event. Its end is not known, so it is dropped. */
static void begin_or_continue_pause(enum stage next_stage)
{
    if (stage == RUNNING)
        begin_pause();
    else if (stage >= next_stage)
        current.start_ns = monotonic_ns();
    stage = next_stage;
}

static void handle_event(enum libgc_event event)
{
    switch (event) {
    case LIBGC_START:
        begin_or_continue_pause(PREPARING);
        break;
    case LIBGC_PRE_STOP_WORLD:
        if (stage == RUNNING)
            begin_pause();
        break;
    case LIBGC_MARK_START:
        begin_or_continue_pause(MARKING);
        break;
    case LIBGC_MARK_END:
        stage = MARKED;
        break;
    case LIBGC_POST_START_WORLD:
        if (stage == MARKING)
            end_pause(false);
        break;
    case LIBGC_RECLAIM_END:
        end_pause(true);
        end_collection();
        break;
    default:
        break;
    }
}

void boehm_on_event(enum libgc_event event)
{
    int saved_errno = errno;
    handle_event(event);
    errno = saved_errno;
    libgc_listener listener = boehm_programs_listener;
    if (listener)
        listener(event);
}
