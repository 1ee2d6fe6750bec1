/* The profiler behind <memgc/profile.h>.
 *
 * A tracked object notes what has happened to it, and what its callbacks have been told. While they
 * have more to be told, one thread has claimed it: at first the allocating thread, and later the
 * leader of the pause that promoted or freed it. That thread runs the callbacks that are owed, so
 * they come one at a time, in order. Only it and pauses touch the record, which needs no lock.
 */
#include "runtime/gc/profile/samplers.h"

#include "base/sized.h"
#include "runtime/gc/stats.h"
#include "runtime/unwind/unwind.h"

#include <errno.h>

/* Room is first made for this many frames, and doubled while a stack fills it. */
enum { FIRST_FRAMES = 256 };

struct memgc_profile {
    struct memgc_tracker tracker;
    struct memgc_heap *heap;
    bool discarded;
};

enum stage {
    STAGE_NEW,   /* no callback has run */
    STAGE_YOUNG, /* the callbacks know it as young */
    STAGE_OLD,
    STAGE_ENDED /* no callback will run */
};

struct tracked {
    struct object_watch watch;
    struct tracked *next_due;
    struct memgc_profile *profile;
    void *data;
    struct memgc_allocation allocation;
    size_t first_frame; /* in its thread's `frames` */
    enum stage stage;
    bool born_young, promoted;
    bool watched; /* false once it is dead or its profile is discarded */
    bool claimed;
};

static void enqueue(struct tracked_queue *queue, struct tracked *tracked)
{
    tracked->claimed = true;
    tracked->next_due = NULL;
    *(queue->first ? &queue->last->next_due : &queue->first) = tracked;
    queue->last = tracked;
}

static void make_due(struct mutator *mutator, struct tracked *tracked)
{
    enqueue(&mutator->observer->due, tracked);
    mutator->callback_due = true;
}

static struct tracked *dequeue(struct tracked_queue *queue)
{
    struct tracked *tracked = queue->first;
    queue->first = tracked->next_due;
    return tracked;
}

/* With the heap's lock, or in a pause. */
static void free_if_unused(struct tracked *tracked)
{
    if (!tracked->watched && !tracked->claimed)
        slab_give(&tracked->profile->heap->observer->tracked, tracked);
}

static void claim_unless_claimed(struct mutator *leader, struct tracked *tracked)
{
    if (!tracked->claimed && tracked->stage != STAGE_ENDED)
        make_due(leader, tracked);
    free_if_unused(tracked);
}

static void promoted(struct mutator *leader, struct object_watch *watch)
{
    ((struct tracked *)watch)->promoted = true;
    claim_unless_claimed(leader, (struct tracked *)watch);
}

static void died(struct mutator *leader, struct object_watch *watch)
{
    ((struct tracked *)watch)->watched = false;
    claim_unless_claimed(leader, (struct tracked *)watch);
}

static const struct object_watch_callbacks tracked_callbacks = {promoted, died};

/* Pushes the call stack on `frames`. Returns false if memory is short. */
static bool capture_stack(struct word_stack *frames, const void *caller, size_t max_frames)
{
    for (size_t room = min_size(max_frames, FIRST_FRAMES); room > 0;
         room = min_size(max_frames, 2 * room)) {
        if (!word_stack_reserve(frames, room))
            return false;
        bool cut;
        size_t count = memgc_unwind_from_caller(caller, frames->items + frames->count, room, &cut);
        if (count < room || room == max_frames) {
            frames->count += count;
            break;
        }
    }
    return true;
}

static bool track(struct mutator *self, const struct sampled_object *sampled, uint64_t samples)
{
    struct memgc_heap *heap = self->heap;
    struct memgc_profile *profile = heap->observer->sampling;
    struct word_stack *frames = &self->observer->frames;
    if (!self->observer->due.first)
        frames->count = 0;
    size_t first_frame = frames->count;
    if (!capture_stack(frames, sampled->caller, profile->tracker.max_frames))
        return false;

    heap_lock(heap);
    struct tracked *tracked = slab_take(&heap->observer->tracked, sizeof *tracked);
    if (tracked) {
        *tracked = (struct tracked){
            .profile = profile,
            .allocation = {samples, sampled_object_requested_words(sampled), sampled->source,
                           memgc_type_of(sampled->object), NULL, frames->count - first_frame},
            .first_frame = first_frame,
            .born_young = heap_is_young(heap, sampled->object),
            .watched = true,
        };
        object_watch_add(heap, &tracked->watch, sampled->object, &tracked_callbacks);
        make_due(self, tracked);
    }
    heap_unlock(heap);
    return tracked != NULL;
}

void profile_sample(struct mutator *self, const struct sampled_object *sampled)
{
    if (self->in_callback || !self->heap->observer->sampling)
        return;
    uint64_t samples = geometric_take(&self->observer->profile, sampled->words);
    if (samples > 0 && !track(self, sampled, samples))
        stats_lost_sample(self->heap);
}

/* Runs the callback that the object is owed next, if there is one. */
static bool run_callback(struct mutator *self, struct tracked *tracked)
{
    const struct memgc_tracker *tracker = &tracked->profile->tracker;
    struct memgc_mutator *mutator = &self->inline_part;
    if (tracked->stage == STAGE_ENDED || tracked->profile->discarded)
        return false;

    if (tracked->stage == STAGE_NEW) {
        __auto_type allocated = tracked->born_young ? tracker->alloc_minor : tracker->alloc_major;
        if (tracked->allocation.frame_count > 0)
            tracked->allocation.frames = self->observer->frames.items + tracked->first_frame;
        bool kept =
            allocated && allocated(mutator, &tracked->allocation, &tracked->data, tracker->context);
        tracked->stage = !kept ? STAGE_ENDED : tracked->born_young ? STAGE_YOUNG : STAGE_OLD;
    } else if (tracked->stage == STAGE_YOUNG && tracked->promoted) {
        bool kept = tracker->promote && tracker->promote(mutator, &tracked->data, tracker->context);
        tracked->stage = kept ? STAGE_OLD : STAGE_ENDED;
    } else if (!tracked->watched) {
        __auto_type freed =
            tracked->stage == STAGE_YOUNG ? tracker->dealloc_minor : tracker->dealloc_major;
        tracked->stage = STAGE_ENDED;
        if (freed)
            freed(mutator, tracked->data, tracker->context);
    } else {
        return false;
    }
    return true;
}

/* What a callback allocates is not sampled for the profile. */
static void set_running(struct mutator *mutator, struct tracked *tracked)
{
    samplers_sync(mutator);
    mutator->observer->running = tracked;
    mutator->in_callback = tracked != NULL;
    mutator->callback_due = mutator->observer->due.first != NULL;
    samplers_sync(mutator);
}

void observer_run_callback(struct mutator *self)
{
    struct tracked *tracked = dequeue(&self->observer->due);
    set_running(self, tracked);
    mutator_set_limit(self);
    while (run_callback(self, tracked))
        continue;
    set_running(self, NULL);
    mutator_set_limit(self);

    heap_lock(self->heap);
    tracked->claimed = false;
    free_if_unused(tracked);
    heap_unlock(self->heap);
}

void profile_restart(struct mutator *mutator)
{
    const struct memgc_profile *profile = mutator->heap->observer->sampling;
    samplers_sync(mutator);
    geometric_start(&mutator->observer->profile, profile ? profile->tracker.rate : 0,
                    profile ? geometric_seed() : 0);
    samplers_sync(mutator);
}

static void abandon(struct tracked *tracked)
{
    tracked->stage = STAGE_ENDED;
    tracked->claimed = false;
    free_if_unused(tracked);
}

void observer_thread_ended(struct mutator *mutator)
{
    /* A callback that never returned has left its object in no known state, so that is dropped. So
     * are due allocation callbacks, which must run on the allocating thread. */
    if (mutator->observer->running)
        abandon(mutator->observer->running);
    while (mutator->observer->due.first) {
        struct tracked *tracked = dequeue(&mutator->observer->due);
        if (tracked->stage == STAGE_NEW)
            abandon(tracked);
        else
            enqueue(&mutator->heap->observer->orphans, tracked);
    }
    set_running(mutator, NULL);
    word_stack_free(&mutator->observer->frames);
}

/* The leader takes over the callbacks that were due on threads that have gone. */
void observer_pause_began(struct mutator *leader)
{
    while (leader->heap->observer->orphans.first)
        make_due(leader, dequeue(&leader->heap->observer->orphans));
}

void observer_heap_freed(struct memgc_heap *heap)
{
    slab_free(&heap->observer->profiles);
    slab_free(&heap->observer->tracked);
}

/* In a pause, which has sent every mutator to its slow path. */
static void set_sampling(struct memgc_heap *heap, struct memgc_profile *profile)
{
    heap->observer->sampling = profile;
    for (struct mutator *mutator = mutator_first(heap); mutator; mutator = mutator_after(mutator))
        profile_restart(mutator);
}

static struct mutator *begin_pause(struct memgc_mutator *mutator)
{
    mutator_check(mutator_of(mutator));
    world_stop(mutator_of(mutator));
    return mutator_of(mutator);
}

static int end_pause(struct mutator *self, int result)
{
    world_resume(self->heap, self);
    return result;
}

int memgc_profile_start(struct memgc_mutator *mutator, const struct memgc_tracker *tracker,
                        struct memgc_profile **out)
{
    struct memgc_tracker known;
    size_t first_bytes = SIZED_THROUGH(struct memgc_tracker, dealloc_major);
    if (!tracker || !sized_read(&known, sizeof known, tracker, first_bytes) ||
        !(known.rate >= 0 && known.rate <= 1))
        return -EINVAL;

    struct mutator *self = begin_pause(mutator);
    if (self->heap->observer->sampling)
        return end_pause(self, -EBUSY);
    struct memgc_profile *profile = slab_take(&self->heap->observer->profiles, sizeof *profile);
    if (!profile)
        return end_pause(self, -ENOMEM);
    *profile = (struct memgc_profile){known, self->heap, false};
    set_sampling(self->heap, profile);
    if (out)
        *out = profile;
    return end_pause(self, 0);
}

int memgc_profile_stop(struct memgc_mutator *mutator)
{
    struct mutator *self = begin_pause(mutator);
    if (!self->heap->observer->sampling)
        return end_pause(self, -ESRCH);
    set_sampling(self->heap, NULL);
    return end_pause(self, 0);
}

static bool keep_unless_discarded(struct object_watch *watch, void *unused)
{
    (void)unused;
    struct tracked *tracked = (struct tracked *)watch;
    if (!tracked->profile->discarded)
        return true;
    tracked->watched = false;
    free_if_unused(tracked);
    return false;
}

int memgc_profile_discard(struct memgc_mutator *mutator, struct memgc_profile *profile)
{
    struct mutator *self = begin_pause(mutator);
    if (!profile || profile->heap != self->heap || profile->discarded)
        return end_pause(self, -EINVAL);
    if (profile == self->heap->observer->sampling)
        return end_pause(self, -EBUSY);
    profile->discarded = true;
    object_watches_filter(self->heap, &tracked_callbacks, keep_unless_discarded, NULL);
    return end_pause(self, 0);
}
