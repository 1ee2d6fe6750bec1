#include "runtime/gc/mutator.h"

#include "runtime/gc/collect.h"
#include "runtime/gc/coroutine.h"
#include "runtime/gc/list.h"
#include "runtime/gc/mark.h"
#include "runtime/gc/stats.h"
#include "sdt/probes.h"

#include <errno.h>

#define MUTATOR_BYTES \
    (sizeof(struct mutator) + observer_thread_bytes + MUTATOR_MAX_LOCALS * sizeof(void *))

static void put_on_list(struct mutator *mutator, bool dormant)
{
    struct mutator **list = dormant ? &mutator->heap->dormant_mutators : &mutator->heap->mutators;
    mutator->dormant = dormant;
    LIST_PUSH(list, mutator);
}

void mutators_after_collection(struct memgc_heap *heap)
{
    atomic_store(&heap->remembered_any, false);
    atomic_store(&heap->roots.minor_slots, 0);
    heap_lock(heap);
    for (struct mutator *mutator = heap->mutators, *next; mutator; mutator = next) {
        next = mutator->next;
        barrier_set_filter(mutator);
        if ((mutator->blocked || mutator->queued) && mutator->grey.count == 0) {
            LIST_UNLINK(mutator);
            put_on_list(mutator, true);
        }
    }
    heap_unlock(heap);
}

void mutator_activate(struct mutator *mutator)
{
    if (!mutator->dormant)
        return;
    LIST_UNLINK(mutator);
    put_on_list(mutator, false);
    barrier_set_filter(mutator);
}

int memgc_attach(struct memgc_heap *heap, struct memgc_mutator **out)
{
    if (pthread_getspecific(heap->thread_key))
        return heap_fail(EEXIST, "this thread is attached to the heap already");
    struct mutator *self = observer_map_mutator(MUTATOR_BYTES);
    if (!self || (heap->options.conservative && !c_stack_open(&self->c_stack)) ||
        pthread_setspecific(heap->thread_key, self) != 0) {
        observer_unmap_mutator(self, MUTATOR_BYTES);
        return heap_fail(ENOMEM, "no memory for a mutator");
    }
    self->heap = heap;
    self->thread = pthread_self();
    self->observer = (struct thread_observer *)(self + 1);
    self->locals = (void **)((char *)self->observer + observer_thread_bytes);
    self->inline_part = (struct memgc_mutator){
        .limit_ = 0, /* the first safepoint sees any pause that did not see this mutator */
        .roots_top_ = self->locals,
        .roots_end_ = self->locals + MUTATOR_MAX_LOCALS,
    };
    atomic_init(&self->interrupted, true);

    world_enter(heap, NULL);
    barrier_set_filter(self);
    observer_thread_started(self);
    heap_lock(heap);
    put_on_list(self, false);
    heap_unlock(heap);
    *out = &self->inline_part;
    return 0;
}

void mutator_remove(struct mutator *mutator)
{
    struct memgc_heap *heap = mutator->heap;
    coroutine_abandon(mutator);
    mutator_count_allocated(mutator);
    heap_lock(heap);
    LIST_UNLINK(mutator);
    stats_report_allocation(mutator);
    if (!word_stack_append(&heap->remembered, mutator->remembered.items, mutator->remembered.count))
        atomic_store(&heap->remembered_overflowed, true);
    traced_leave(mutator);
    mark_adopt(heap, &mutator->grey);
    finalizers_leave(mutator);
    observer_thread_ended(mutator);
    heap_unlock(heap);

    word_stack_free(&mutator->remembered);
    word_stack_free(&mutator->grey);
    c_stack_close(&mutator->c_stack);
    observer_unmap_mutator(mutator, MUTATOR_BYTES);
}

static void remove_self(struct mutator *self)
{
    struct memgc_heap *heap = self->heap;
    mutator_remove(self);
    world_leave(heap);
}

void mutator_thread_ended(void *mutator)
{
    struct mutator *self = mutator;
    if (self->blocked)
        world_enter(self->heap, self);
    self->blocked = false;
    coroutine_abandon(self);
    self->held_count = 0;
    mutator_count_allocated(self);
    heap_lock(self->heap);
    finalizers_leave(self);
    observer_thread_ended(self);
    heap_unlock(self->heap);
    mutator_interrupt(self);

    /* One of the program's own thread-key destructors may yet call memgc_detach(). So the first
     * call sets the key again, and the mutator is removed in the next round of destructors. */
    bool first_round = !self->ending;
    self->ending = true;
    if (!first_round || pthread_setspecific(self->heap->thread_key, self) != 0)
        remove_self(self);
}

void memgc_detach(struct memgc_mutator *mutator)
{
    struct mutator *self = mutator_of(mutator);
    mutator_check(self);
    if (self->in_callback || self->finalizers.running)
        os_fatal("memgc_detach() is called inside a callback");
    if (self->stack)
        os_fatal("memgc_detach() is called in a coroutine");
    mutator->roots_top_ = self->locals;
    self->postponed = 0;
    mutator_run_callbacks(self);
    pthread_setspecific(self->heap->thread_key, NULL);
    remove_self(self);
}

void mutator_check(const struct mutator *self)
{
    if (!pthread_equal(self->thread, pthread_self()))
        os_fatal("a mutator is used by a thread that is not its own");
    if (self->blocked)
        os_fatal("a mutator is used inside a blocking section");
    /* No pause gets under way while this thread runs, unless it is the leader. */
    if (atomic_load(&self->heap->world.running.value) == 0)
        os_fatal("a mutator is used inside a listener or a scanner");
}

void mutator_hold(struct mutator *self, void *value)
{
    if (self->held_count == MUTATOR_MAX_HELD)
        os_fatal("a callback was left by longjmp or an exception");
    self->held[self->held_count++] = value;
}

void *mutator_unhold(struct mutator *self)
{
    return self->held[--self->held_count];
}

void mutator_interrupt(struct mutator *mutator)
{
    /* In this order; mutator_set_limit() is the other side. */
    atomic_store(&mutator->interrupted, true);
    __atomic_store_n(&mutator->inline_part.limit_, 0, __ATOMIC_SEQ_CST);
}

void mutator_count_allocated(struct mutator *mutator)
{
    size_t words = (mutator->inline_part.cursor_ - mutator->counted_to) / WORD_BYTES;
    mutator->counted_to = mutator->inline_part.cursor_;
    mutator->unreported_words += words;
    mutator->gap_words -= words;
}

void mutator_set_limit(struct mutator *self)
{
    mutator_count_allocated(self);
    uint64_t gap_words = probe_allocation_enabled() || self->heap->options.stress
                             ? 0
                             : min_size(self->gap_words, self->poll_words);
    uintptr_t limit = min_size(self->counted_to + gap_words * WORD_BYTES, self->chunk_end);
    if (self->wanted_cause || self->poll_words == 0 || mutator_has_callbacks(self))
        limit = 0;

    /* This store may overwrite the zero that mutator_interrupt() stored from another thread. That
     * thread set `interrupted` first, so the test below sees it. */
    __atomic_store_n(&self->inline_part.limit_, limit, __ATOMIC_SEQ_CST);
    if (atomic_load(&self->interrupted))
        __atomic_store_n(&self->inline_part.limit_, 0, __ATOMIC_RELAXED);
}

bool mutator_has_callbacks(const struct mutator *self)
{
    return (self->callback_due || finalizers_are_due(self)) && !self->postponed &&
           !self->in_callback;
}

void mutator_run_callbacks(struct mutator *self)
{
    while (mutator_has_callbacks(self)) {
        if (self->callback_due)
            observer_run_callback(self);
        else
            finalizers_run_next(self);
    }
}

void mutator_safepoint(struct mutator *self)
{
    mutator_check(self);
    mutator_count_allocated(self);
    if (atomic_load(&self->interrupted)) {
        atomic_store(&self->interrupted, false);
        world_yield(self);
    }
    if (self->wanted_cause)
        collect_if_first(self, self->wanted_cause);
    observer_poll(self);
    mutator_run_callbacks(self);
}

void memgc_poll_slow_(struct memgc_mutator *mutator)
{
    mutator_safepoint(mutator_of(mutator));
    mutator_set_limit(mutator_of(mutator));
}

void memgc_blocking_begin(struct memgc_mutator *mutator)
{
    struct mutator *self = mutator_of(mutator);
    mutator_check(self);
    c_stack_copy(coroutine_c_stack(self));
    self->blocked = true;
    __atomic_store_n(&mutator->limit_, 0, __ATOMIC_RELAXED); /* so that misuse is caught */
    world_leave(self->heap);
}

void memgc_blocking_end(struct memgc_mutator *mutator)
{
    struct mutator *self = mutator_of(mutator);
    if (!self->blocked)
        os_fatal("memgc_blocking_end() is called outside a blocking section");
    world_enter(self->heap, self);
    self->blocked = false;
    observer_poll(self); /* a remote interrupt that came meanwhile found the limit at 0 already */
    mutator_set_limit(self);
}

void memgc_postpone_begin(struct memgc_mutator *mutator)
{
    mutator_of(mutator)->postponed++;
}

void memgc_postpone_end(struct memgc_mutator *mutator)
{
    if (mutator_of(mutator)->postponed-- == 0)
        os_fatal("memgc_postpone_end() is called without memgc_postpone_begin()");
    memgc_poll_slow_(mutator);
}
