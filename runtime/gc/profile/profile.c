#include "runtime/gc/profile/profile.h"

#include "runtime/gc/mutator.h"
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
    struct watch watch;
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
        slab_give(&tracked->profile->heap->profiles.tracked_records, tracked);
}

static void bring_news(struct mutator *leader, struct tracked *tracked)
{
    if (!tracked->claimed && tracked->stage != STAGE_ENDED)
        enqueue(&leader->profile.due, tracked);
    free_if_unused(tracked);
}

static void promoted(struct mutator *leader, struct watch *watch)
{
    ((struct tracked *)watch)->promoted = true;
    bring_news(leader, (struct tracked *)watch);
}

static void died(struct mutator *leader, struct watch *watch)
{
    ((struct tracked *)watch)->watched = false;
    bring_news(leader, (struct tracked *)watch);
}

static const struct watcher tracked_watcher = {promoted, died};

/* Pushes the call stack on `frames`. Returns false if memory is short. */
static bool capture_stack(struct stack *frames, const void *caller, size_t max_frames)
{
    for (size_t room = min_size(max_frames, FIRST_FRAMES); room > 0;
         room = min_size(max_frames, 2 * room)) {
        if (!stack_reserve(frames, room))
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

static bool track(struct mutator *self, const struct sampled_block *block, uint64_t samples)
{
    struct memgc_heap *heap = self->heap;
    struct memgc_profile *profile = heap->profiles.sampling;
    struct stack *frames = &self->profile.frames;
    if (!self->profile.due.first)
        frames->count = 0;
    size_t first_frame = frames->count;
    if (!capture_stack(frames, block->caller, profile->tracker.max_frames))
        return false;

    heap_lock(heap);
    struct tracked *tracked = slab_take(&heap->profiles.tracked_records, sizeof *tracked);
    if (tracked) {
        *tracked = (struct tracked){
            .profile = profile,
            .allocation = {samples, block_requested_words(block), block->source,
                           memgc_type_of(block->object), NULL, frames->count - first_frame},
            .first_frame = first_frame,
            .born_young = heap_is_young(heap, block->object),
            .watched = true,
        };
        watch_add(heap, &tracked->watch, block->object, &tracked_watcher);
        enqueue(&self->profile.due, tracked);
    }
    heap_unlock(heap);
    return tracked != NULL;
}

void profile_sample(struct mutator *self, const struct sampled_block *block)
{
    if (self->profile.running || !self->heap->profiles.sampling)
        return;
    uint64_t samples = geometric_take(&self->profile.sampler, block->words);
    if (samples > 0 && !track(self, block, samples))
        stats_lost_sample(self->heap);
}

/* Runs the callback that the block is owed next, if there is one. */
static bool run_callback(struct mutator *self, struct tracked *tracked)
{
    const struct memgc_tracker *tracker = &tracked->profile->tracker;
    struct memgc_mutator *mutator = &self->inline_part;
    if (tracked->stage == STAGE_ENDED || tracked->profile->discarded)
        return false;

    if (tracked->stage == STAGE_NEW) {
        __auto_type allocated = tracked->born_young ? tracker->alloc_minor : tracker->alloc_major;
        if (tracked->allocation.frame_count > 0)
            tracked->allocation.frames = self->profile.frames.items + tracked->first_frame;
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

void profile_run_next(struct mutator *self)
{
    struct tracked *tracked = dequeue(&self->profile.due);
    mutator_settle(self);
    self->profile.running = tracked;
    mutator_arm(self);
    while (run_callback(self, tracked))
        continue;
    mutator_settle(self);
    self->profile.running = NULL;
    mutator_arm(self);

    heap_lock(self->heap);
    tracked->claimed = false;
    free_if_unused(tracked);
    heap_unlock(self->heap);
}

void profile_join(struct mutator *mutator)
{
    const struct memgc_profile *profile = mutator->heap->profiles.sampling;
    geometric_start(&mutator->profile.sampler, profile ? profile->tracker.rate : 0,
                    profile ? geometric_seed() : 0);
}

static void abandon(struct tracked *tracked)
{
    tracked->stage = STAGE_ENDED;
    tracked->claimed = false;
    free_if_unused(tracked);
}

void profile_leave(struct mutator *mutator)
{
    /* A callback that never returned has left its block in no known state, and an allocation
     * callback can run on no other thread. */
    if (mutator->profile.running)
        abandon(mutator->profile.running);
    mutator->profile.running = NULL;
    while (mutator->profile.due.first) {
        struct tracked *tracked = dequeue(&mutator->profile.due);
        if (tracked->stage == STAGE_NEW)
            abandon(tracked);
        else
            enqueue(&mutator->heap->profiles.orphans, tracked);
    }
    stack_free(&mutator->profile.frames);
}

void profile_adopt_orphans(struct mutator *leader)
{
    while (leader->heap->profiles.orphans.first)
        enqueue(&leader->profile.due, dequeue(&leader->heap->profiles.orphans));
}

void profiles_free(struct profiles *profiles)
{
    slab_free(&profiles->profile_records);
    slab_free(&profiles->tracked_records);
}

/* In a pause, which has sent every mutator to its slow path. */
static void set_sampling(struct memgc_heap *heap, struct memgc_profile *profile)
{
    heap->profiles.sampling = profile;
    for (struct mutator *mutator = heap->mutators; mutator; mutator = mutator->next) {
        mutator_settle(mutator);
        profile_join(mutator);
    }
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
    size_t first_bytes = offsetof(struct memgc_tracker, dealloc_major) + sizeof known.dealloc_major;
    if (!tracker || !options_copy(&known, sizeof known, tracker, first_bytes) ||
        !(known.rate >= 0 && known.rate <= 1))
        return -EINVAL;

    struct mutator *self = begin_pause(mutator);
    struct profiles *profiles = &self->heap->profiles;
    if (profiles->sampling)
        return end_pause(self, -EBUSY);
    struct memgc_profile *profile = slab_take(&profiles->profile_records, sizeof *profile);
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
    if (!self->heap->profiles.sampling)
        return end_pause(self, -ESRCH);
    set_sampling(self->heap, NULL);
    return end_pause(self, 0);
}

static bool keep_unless_discarded(struct watch *watch, void *unused)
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
    if (profile == self->heap->profiles.sampling)
        return end_pause(self, -EBUSY);
    profile->discarded = true;
    watches_filter(self->heap, &tracked_watcher, keep_unless_discarded, NULL);
    return end_pause(self, 0);
}
