#include "runtime/gc/world.h"

#include "base/scopes.h"
#include "runtime/gc/coroutine.h"
#include "runtime/gc/mutator.h"

enum { TURNS_PER_PROCESSOR = 4 };

/* After this long without a turn, one queued thread runs without being given one. That is far less
 * than the scheduler's time slice, for which it might have had to wait anyway. */
enum { TIMEOUT_NS = 500 * 1000 };

static void help(struct memgc_heap *heap, struct worker *worker)
{
    struct world *world = &heap->world;
    heap_lock(heap);
    world_job *job = world->job;
    void *context = world->job_context;
    if (job)
        wait_counter_add(&world->helping, 1);
    heap_unlock(heap);
    if (!job)
        return;
    observer_collecting(true);
    job(heap, worker, context);
    observer_collecting(false);
    wait_counter_add(&world->helping, -1);
}

/* Linux may hash a process's private futexes into as few as 16 buckets, and a wake-up searches a
 * whole bucket. A long queue there would slow down the locks in the same bucket, so the queue uses
 * a shared futex. */
#define QUEUE_SCOPE FUTEX_ANY_PROCESS

static void wake_queue(struct turn_queue *queue, unsigned count)
{
    atomic_fetch_add(&queue->wakeups, 1);
    futex_wake(&queue->wakeups, QUEUE_SCOPE, (int)count);
}

/* With the lock, which it lets go meanwhile. May wake early. */
static void sleep_in_queue(struct memgc_heap *heap, uint64_t deadline_ns)
{
    KEEP_ERRNO;
    unsigned wakeups = atomic_load(&heap->world.queue.wakeups);
    heap_unlock(heap);
    futex_wait(&heap->world.queue.wakeups, QUEUE_SCOPE, wakeups, deadline_ns);
    heap_lock(heap);
}

/* With the lock, outside a pause. A turn counts as a running thread, so it is sure to be taken
 * before the next collection. */
static void grant_turns(struct world *world, unsigned wanted)
{
    struct turn_queue *queue = &world->queue;
    unsigned count = min_size(wanted, queue->threads - queue->turns);
    if (count == 0)
        return;
    queue->turns += count;
    wait_counter_add(&world->running, (int)count);
    wake_queue(queue, count);
}

/* With the lock. Only one thread of the queue, the timekeeper, sleeps with a timeout. */
static void wait_for_turn(struct memgc_heap *heap)
{
    struct world *world = &heap->world;
    struct turn_queue *queue = &world->queue;
    bool timekeeper = false;
    queue->threads++;
    do {
        if (!queue->has_timekeeper)
            queue->has_timekeeper = timekeeper = true;
        uint64_t deadline_ns = timekeeper ? monotonic_ns() + TIMEOUT_NS : FUTEX_NO_DEADLINE;
        sleep_in_queue(heap, deadline_ns);
        if (queue->turns == 0 && !atomic_load(&world->stopping) && monotonic_ns() >= deadline_ns) {
            queue->turns++;
            wait_counter_add(&world->running, 1);
        }
    } while (queue->turns == 0);
    queue->turns--;
    queue->threads--;
    if (timekeeper) {
        queue->has_timekeeper = false;
        if (queue->threads > queue->turns)
            wake_queue(queue, 1);
    }
}

static void queue_and_unlock(struct memgc_heap *heap, struct mutator *self)
{
    struct world *world = &heap->world;
    if (world->queue.turns_at_once == 0)
        world->queue.turns_at_once = TURNS_PER_PROCESSOR * os_processors();
    if (self)
        self->queued = true;
    wait_for_turn(heap);
    if (self) {
        self->queued = false;
        mutator_activate(self);
        if (atomic_load(&world->stopping)) /* the leader did not interrupt dormant mutators */
            mutator_interrupt(self);
    }
    heap_unlock(heap);
}

/* The leader counts its workers as running again when the pause ends. */
static void work_and_unlock(struct memgc_heap *heap, struct mutator *self)
{
    struct world *world = &heap->world;
    unsigned pause = atomic_load(&world->resumed.value);
    unsigned wakeups = atomic_load(&world->wakeups.value);
    bool spin = !world->oversubscribed;
    struct worker *worker = &heap->workers[world->workers++];
    worker->mutator = self;
    world->parked++;
    wait_counter_add(&world->running, -1);
    heap_unlock(heap);

    for (;;) {
        wait_counter_wait(&world->wakeups, wakeups, spin, FUTEX_NO_DEADLINE);
        wakeups = atomic_load(&world->wakeups.value);
        if (atomic_load(&world->resumed.value) != pause)
            return;
        help(heap, worker);
    }
}

/* Waits out the pause, and releases the lock. */
static __attribute__((noinline)) void park_and_unlock(struct memgc_heap *heap, struct mutator *self)
{
    __builtin_unwind_init();
    c_stack_hold(coroutine_c_stack(self));
    if (heap->world.workers < heap->options.workers) {
        work_and_unlock(heap, self);
    } else {
        wait_counter_add(&heap->world.running, -1);
        queue_and_unlock(heap, self);
    }
    c_stack_keep_frame();
}

void world_enter(struct memgc_heap *heap, struct mutator *self)
{
    heap_lock(heap);
    if (atomic_load(&heap->world.stopping)) {
        queue_and_unlock(heap, self);
        return;
    }
    if (self)
        mutator_activate(self);
    wait_counter_add(&heap->world.running, 1);
    heap_unlock(heap);
}

void world_leave(struct memgc_heap *heap)
{
    struct world *world = &heap->world;
    /* The lock keeps the heap from being destroyed under a thread that is detaching. */
    heap_lock(heap);
    wait_counter_add(&world->running, -1);
    if (!atomic_load(&world->stopping))
        grant_turns(world, 1);
    heap_unlock(heap);
}

void world_yield(struct mutator *self)
{
    struct memgc_heap *heap = self->heap;
    if (!atomic_load(&heap->world.stopping))
        return;
    heap_lock(heap);
    if (atomic_load(&heap->world.stopping))
        park_and_unlock(heap, self);
    else
        heap_unlock(heap);
}

static bool wait_for_zero(struct wait_counter *counter, bool spin, uint64_t deadline_ns)
{
    for (unsigned count; (count = atomic_load(&counter->value)) != 0;)
        if (!wait_counter_wait(counter, count, spin, deadline_ns))
            return false;
    return true;
}

static bool lead_and_unlock(struct memgc_heap *heap, struct mutator *self, uint64_t deadline_ns)
{
    struct world *world = &heap->world;
    bool oversubscribed = atomic_load(&world->running.value) > heap->options.workers;
    world->oversubscribed = oversubscribed;
    world->stop_ns = monotonic_ns();
    world->workers = 1;
    heap->workers[0].mutator = self;
    atomic_store(&world->stopping, true);
    for (struct mutator *mutator = heap->mutators; mutator; mutator = mutator->next)
        mutator_interrupt(mutator);
    if (self)
        wait_counter_add(&world->running, -1);
    heap_unlock(heap);
    return wait_for_zero(&world->running, !oversubscribed, deadline_ns);
}

bool world_try_stop(struct mutator *self)
{
    struct memgc_heap *heap = self->heap;
    heap_lock(heap);
    if (!atomic_load(&heap->world.stopping))
        return lead_and_unlock(heap, self, FUTEX_NO_DEADLINE);
    park_and_unlock(heap, self);
    return false;
}

void world_stop(struct mutator *self)
{
    while (!world_try_stop(self))
        continue;
}

bool world_stop_before(struct memgc_heap *heap, struct mutator *self, uint64_t deadline_ns)
{
    for (;;) {
        if (pthread_mutex_trylock(&heap->lock) == 0) {
            if (!atomic_load(&heap->world.stopping))
                break;
            heap_unlock(heap);
            if (self)
                return false; /* that pause waits for this thread */
        }
        if (monotonic_ns() >= deadline_ns)
            return false;
        os_sleep_briefly();
    }
    if (lead_and_unlock(heap, self, deadline_ns))
        return true;
    world_resume(heap, self);
    return false;
}

void world_resume(struct memgc_heap *heap, struct mutator *self)
{
    struct world *world = &heap->world;
    heap_lock(heap);
    wait_counter_add(&world->running, (int)world->parked + (self != NULL));
    world->parked = 0;
    atomic_store(&world->stopping, false);
    wait_counter_add(&world->resumed, 1);
    wait_counter_add(&world->wakeups, 1);
    grant_turns(world, world->queue.turns_at_once);
    heap_unlock(heap);
}

unsigned world_workers(struct memgc_heap *heap)
{
    return heap->world.workers;
}

static void post(struct memgc_heap *heap, world_job *job, void *context)
{
    heap_lock(heap);
    heap->world.job = job;
    heap->world.job_context = context;
    heap_unlock(heap);
}

void world_work(struct memgc_heap *heap, world_job *job, void *context, bool shared)
{
    if (shared) {
        post(heap, job, context);
        wait_counter_add(&heap->world.wakeups, 1);
    }
    job(heap, &heap->workers[0], context);
    if (shared) {
        post(heap, NULL, NULL);
        wait_for_zero(&heap->world.helping, true, FUTEX_NO_DEADLINE);
    }
}
