#include "runtime/gc/world.h"

#include "runtime/gc/mutator.h"

enum { TURNS_PER_PROCESSOR = 4 };

/* How long the first waiter lets others keep every turn. Far less than the scheduler's time slice,
 * which is what it would wait for if it were woken. */
enum { PATIENCE_NS = 500 * 1000 };

/* On the stack of a thread in the queue. It takes the heap's lock before it leaves. */
struct waiter {
    struct waiter *next;
    struct mutator *mutator;
    bool admitted;
    struct beacon news;
};

static void help(struct memgc_heap *heap, struct worker *worker)
{
    struct world *world = &heap->world;
    heap_lock(heap);
    world_job *job = world->job;
    void *context = world->job_context;
    if (job)
        beacon_add(&world->helping, 1);
    heap_unlock(heap);
    if (!job)
        return;
    observer_collecting(true);
    job(heap, worker, context);
    observer_collecting(false);
    beacon_add(&world->helping, -1);
}

/* With the lock, outside a pause. A waiter counts as running from here on, so it is sure to get a
 * turn before the next pause. The new first one is woken to start its clock. */
static void admit(struct world *world, unsigned count)
{
    for (; count > 0 && world->first_waiter; count--) {
        struct waiter *waiter = world->first_waiter;
        world->first_waiter = waiter->next;
        if (waiter->mutator) {
            waiter->mutator->queued = false;
            mutator_rouse(waiter->mutator);
        }
        waiter->admitted = true;
        beacon_add(&world->running, 1);
        beacon_add(&waiter->news, 1);
    }
    if (world->first_waiter)
        beacon_add(&world->first_waiter->news, 1);
}

static void enqueue(struct world *world, struct waiter *waiter)
{
    if (world->turns == 0)
        world->turns = TURNS_PER_PROCESSOR * os_processors();
    if (waiter->mutator)
        waiter->mutator->queued = true;
    *(world->first_waiter ? &world->last_waiter->next : &world->first_waiter) = waiter;
    world->last_waiter = waiter;
}

static void queue_and_unlock(struct memgc_heap *heap, struct mutator *self)
{
    struct world *world = &heap->world;
    struct waiter waiter = {.mutator = self};
    enqueue(world, &waiter);
    while (!waiter.admitted) {
        unsigned news = atomic_load(&waiter.news.value);
        bool timed = world->first_waiter == &waiter && !atomic_load(&world->stopping);
        heap_unlock(heap);
        bool woken = beacon_wait(&waiter.news, news, false,
                                 timed ? monotonic_ns() + PATIENCE_NS : FUTEX_NO_DEADLINE);
        heap_lock(heap);
        if (!woken && !waiter.admitted && !atomic_load(&world->stopping))
            admit(world, 1);
    }
    heap_unlock(heap);
}

/* The leader counts its workers as running again when the pause ends. */
static void work_and_unlock(struct memgc_heap *heap, struct mutator *self)
{
    struct world *world = &heap->world;
    unsigned pause = atomic_load(&world->resumed.value);
    unsigned news = atomic_load(&world->news.value);
    bool spin = !world->crowded;
    struct worker *worker = &heap->workers[world->workers++];
    worker->mutator = self;
    world->parked++;
    beacon_add(&world->running, -1);
    heap_unlock(heap);

    for (;;) {
        beacon_wait(&world->news, news, spin, FUTEX_NO_DEADLINE);
        news = atomic_load(&world->news.value);
        if (atomic_load(&world->resumed.value) != pause)
            return;
        help(heap, worker);
    }
}

/* Waits out the pause, and releases the lock. */
static void park_and_unlock(struct memgc_heap *heap, struct mutator *self)
{
    if (heap->world.workers < heap->options.workers) {
        work_and_unlock(heap, self);
        return;
    }
    beacon_add(&heap->world.running, -1);
    queue_and_unlock(heap, self);
}

void world_enter(struct memgc_heap *heap, struct mutator *self)
{
    heap_lock(heap);
    if (atomic_load(&heap->world.stopping)) {
        queue_and_unlock(heap, self);
        return;
    }
    if (self)
        mutator_rouse(self);
    beacon_add(&heap->world.running, 1);
    heap_unlock(heap);
}

void world_leave(struct memgc_heap *heap)
{
    struct world *world = &heap->world;
    /* The lock keeps the heap from being destroyed under a thread that is detaching. */
    heap_lock(heap);
    beacon_add(&world->running, -1);
    if (world->first_waiter && !atomic_load(&world->stopping))
        admit(world, 1);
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

static bool wait_for_zero(struct beacon *beacon, bool spin, uint64_t deadline_ns)
{
    for (unsigned count; (count = atomic_load(&beacon->value)) != 0;)
        if (!beacon_wait(beacon, count, spin, deadline_ns))
            return false;
    return true;
}

static bool lead_and_unlock(struct memgc_heap *heap, struct mutator *self, uint64_t deadline_ns)
{
    struct world *world = &heap->world;
    bool crowded = atomic_load(&world->running.value) > heap->options.workers;
    world->crowded = crowded;
    world->stop_ns = monotonic_ns();
    world->workers = 1;
    heap->workers[0].mutator = self;
    atomic_store(&world->stopping, true);
    for (struct mutator *mutator = heap->mutators; mutator; mutator = mutator->next)
        mutator_interrupt(mutator);
    if (self)
        beacon_add(&world->running, -1);
    heap_unlock(heap);
    return wait_for_zero(&world->running, !crowded, deadline_ns);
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
        os_nap();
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
    beacon_add(&world->running, (int)world->parked + (self != NULL));
    world->parked = 0;
    atomic_store(&world->stopping, false);
    beacon_add(&world->resumed, 1);
    beacon_add(&world->news, 1);
    admit(world, world->turns);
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
        beacon_add(&heap->world.news, 1);
    }
    job(heap, &heap->workers[0], context);
    if (shared) {
        post(heap, NULL, NULL);
        wait_for_zero(&heap->world.helping, true, FUTEX_NO_DEADLINE);
    }
}
