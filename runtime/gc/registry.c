#include "runtime/gc/registry.h"

#include "runtime/gc/coroutine.h"
#include "runtime/gc/mutator.h"

enum { FIRST_TIMEOUT_NS = 1000 * 1000, LOCK_TRIES = 1000 };

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static struct memgc_heap *heaps;

/* Set on the thread that is forking. It holds every lock, so the other handlers of the fork must
 * not wait for one. */
static _Thread_local bool forking;

/* The calling thread's mutator, unless it has none or is in a blocking section. */
static struct mutator *running_mutator(struct memgc_heap *heap)
{
    struct mutator *self = pthread_getspecific(heap->thread_key);
    return self && !self->blocked ? self : NULL;
}

static bool stop_all(uint64_t timeout_ns)
{
    for (struct memgc_heap *heap = heaps; heap; heap = heap->next) {
        if (!world_stop_before(heap, NULL, monotonic_ns() + timeout_ns)) {
            for (struct memgc_heap *stopped = heaps; stopped != heap; stopped = stopped->next)
                world_resume(stopped, NULL);
            return false;
        }
    }
    return true;
}

/* The calling thread counts as running again. */
static void resume_all(void)
{
    for (struct memgc_heap *heap = heaps; heap; heap = heap->next)
        world_resume(heap, running_mutator(heap));
}

/* The child gets heaps in which no thread is in the middle of anything. The forking thread waits as
 * a blocked one does, and so holds up neither a collection nor another fork. A thread that delays
 * one heap's pause may be waiting for the registry's lock, or be parked in another heap's pause. To
 * avoid that deadlock, everything is released after a timeout and tried again. */
static void before_fork(void)
{
    pthread_mutex_lock(&registry_lock);
    for (struct memgc_heap *heap = heaps; heap; heap = heap->next)
        if (running_mutator(heap)) {
            c_stack_copy(coroutine_c_stack(running_mutator(heap)));
            world_leave(heap);
        }
    for (uint64_t tries = 1; !stop_all(tries * FIRST_TIMEOUT_NS); tries++) {
        pthread_mutex_unlock(&registry_lock);
        os_sleep_briefly();
        pthread_mutex_lock(&registry_lock);
    }
    for (struct memgc_heap *heap = heaps; heap; heap = heap->next)
        heap_lock(heap);
    forking = true;
}

static void after_fork_in_parent(void)
{
    forking = false;
    for (struct memgc_heap *heap = heaps; heap; heap = heap->next)
        heap_unlock(heap);
    resume_all();
    pthread_mutex_unlock(&registry_lock);
}

static void after_fork_in_child(void)
{
    forking = false;
    for (struct memgc_heap *heap = heaps; heap; heap = heap->next) {
        heap_unlock(heap);
        heap->world = (struct world){0};
        struct mutator *self = pthread_getspecific(heap->thread_key);
        for (struct mutator *mutator = mutator_first(heap), *next; mutator; mutator = next) {
            next = mutator_after(mutator);
            if (mutator != self)
                mutator_remove(mutator);
        }
        if (self)
            observer_thread_started(self);
    }
    resume_all();
    pthread_mutex_unlock(&registry_lock);
}

static void install_fork_handlers(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

void registry_add(struct memgc_heap *heap)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_fork_handlers);
    pthread_mutex_lock(&registry_lock);
    heap->next = heaps;
    heaps = heap;
    pthread_mutex_unlock(&registry_lock);
}

void registry_remove(struct memgc_heap *heap)
{
    pthread_mutex_lock(&registry_lock);
    struct memgc_heap **link = &heaps;
    while (*link && *link != heap)
        link = &(*link)->next;
    if (!*link)
        os_fatal("memgc_heap_destroy() is given something that is not a heap");
    *link = heap->next;
    pthread_mutex_unlock(&registry_lock);
}

void registry_interrupt_all(void)
{
    if (forking)
        return; /* the pauses have interrupted them */
    pthread_mutex_lock(&registry_lock);
    for (struct memgc_heap *heap = heaps; heap; heap = heap->next) {
        heap_lock(heap);
        for (struct mutator *mutator = heap->mutators; mutator; mutator = mutator->next)
            mutator_interrupt(mutator);
        heap_unlock(heap);
    }
    pthread_mutex_unlock(&registry_lock);
}

void registry_try_each(void (*visit)(struct memgc_heap *heap, struct mutator *self))
{
    for (unsigned tries = 0; pthread_mutex_trylock(&registry_lock) != 0; os_sleep_briefly())
        if (++tries == LOCK_TRIES)
            return;
    for (struct memgc_heap *heap = heaps; heap; heap = heap->next)
        visit(heap, running_mutator(heap));
    pthread_mutex_unlock(&registry_lock);
}
