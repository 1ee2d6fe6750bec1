/* The wrappers are the cost of leaving memgc on, so each is a few instructions and a jump. They
 * keep the allocator's own context. That saves a load, and makes any mix of old and new members a
 * valid allocator, so that they can be put in while other threads allocate.
 */

#include "runtime/adapters/python/objects.h"

#include "runtime/adapters/adapter.h"
#include "runtime/adapters/python/cpython.h"
#include "runtime/adapters/python/free_lists.h"
#include "runtime/source/traced_blocks.h"

#include <errno.h>

enum { POLL_WORDS = 128, MAX_BUDGET_WORDS = 1 << 20 };

static THREAD_LOCAL struct {
    struct budget budget;
    uint64_t counted_at_bytes; /* the budget when `allocated_words` was last brought up to date */
} thread;

static struct py_allocator real;
static struct py_arena_allocator real_arenas;
static const char *_Atomic real_name = "";
static atomic_bool is_in_place, is_sampling;

static struct source source;
static struct live_samples live;
static bool (*poll_phase)(void);
static void (*with_gil)(void);
static _Atomic uint64_t allocated_words;
static _Atomic int64_t arena_bytes;

uint64_t python_objects_allocated_words(void)
{
    uint64_t words = (thread.counted_at_bytes - thread.budget.bytes) / 8;
    thread.counted_at_bytes = thread.budget.bytes;
    return atomic_fetch_add(&allocated_words, words) + words;
}

static void restart_this_thread(void)
{
    python_objects_allocated_words();
    thread.budget = (struct budget){0};
    thread.counted_at_bytes = 0;
}

/* Undoes the charge, and returns what end_slowly() needs. */
static uint64_t begin_slowly(size_t size)
{
    budget_refund(&thread.budget, size);
    return malloc_mark();
}

static void *end_slowly(uint64_t mark, void *block, size_t size, const void *caller)
{
    bool is_from_malloc = malloc_was_called_since(mark);
    if (!block || !producer_enter())
        return block;
    int saved_errno = errno;
    uint64_t words = source_words(size);
    allocated_words += words;
    python_objects_allocated_words();
    double rate = is_sampling ? source_rate(&source) : 0;
    uint64_t samples = budget_sample(&thread.budget, &source, rate, words);
    thread.counted_at_bytes = 0;
    uint64_t most_words = poll_phase() ? POLL_WORDS : MAX_BUDGET_WORDS;
    if (samples > 0 && !is_from_malloc) {
        struct sink_block sampled = source_block(ALLOCATOR_PYTHON, words, samples, NULL, caller);
        traced_add(&live, block, source.sink->allocate(&sampled), &sampled, rate, "pymalloc");
    }
    with_gil();
    budget_refill(&thread.budget, most_words);
    thread.counted_at_bytes = thread.budget.bytes;
    errno = saved_errno;
    producer_leave();
    return block;
}

SLOW_PATH void *malloc_slowly(void *context, size_t size, const void *caller)
{
    uint64_t mark = begin_slowly(size);
    return end_slowly(mark, real.malloc(context, size), size, caller);
}

static void *wrap_malloc(void *context, size_t size)
{
    return budget_charge(&thread.budget, size) ? real.malloc(context, size)
                                               : malloc_slowly(context, size, CALLER);
}

SLOW_PATH void *free_keys_and_malloc(void *context, size_t size, const void *caller)
{
    python_free_keys_empty();
    return budget_charge(&thread.budget, size) ? real.malloc(context, size)
                                               : malloc_slowly(context, size, caller);
}

/* Takes the place of wrap_malloc() before 3.13. */
static void *wrap_malloc_with_keys(void *context, size_t size)
{
    if (__builtin_expect(*python_free_keys_count != 0, 0))
        return free_keys_and_malloc(context, size, CALLER);
    return budget_charge(&thread.budget, size) ? real.malloc(context, size)
                                               : malloc_slowly(context, size, CALLER);
}

SLOW_PATH void *calloc_slowly(void *context, size_t count, size_t size, const void *caller)
{
    uint64_t mark = begin_slowly(count * size);
    return end_slowly(mark, real.calloc(context, count, size), count * size, caller);
}

static void *wrap_calloc(void *context, size_t count, size_t size)
{
    return budget_charge(&thread.budget, count * size)
               ? real.calloc(context, count, size)
               : calloc_slowly(context, count, size, CALLER);
}

/* A resize is a death and a birth. In Python, a size of 0 frees nothing. */
SLOW_PATH void *realloc_slowly(void *context, void *old, size_t size, const void *caller)
{
    sink_token token = live_samples_take_if_held(&live, old);
    uint64_t mark = begin_slowly(size);
    void *block = real.realloc(context, old, size);
    live_samples_end_resize(&live, old, token, block != NULL);
    return end_slowly(mark, block, size, caller);
}

static void *wrap_realloc(void *context, void *old, size_t size)
{
    if (budget_charge(&thread.budget, size) && (!old || !live_samples_may_hold(&live, old)))
        return real.realloc(context, old, size);
    return realloc_slowly(context, old, size, CALLER);
}

SLOW_PATH void free_slowly(void *context, void *block)
{
    live_samples_report_death(&live, block, live_samples_take(&live, block));
    real.free(context, block);
}

static void wrap_free(void *context, void *block)
{
    if (live_samples_may_hold(&live, block))
        free_slowly(context, block);
    else
        real.free(context, block);
}

static struct py_allocator wrappers = {NULL, wrap_malloc, wrap_calloc, wrap_realloc, wrap_free};

/* In every allocator that has a name, the two domains share their functions. */
static void set_functions(struct py_allocator functions, const struct py_allocator *expected)
{
    for (enum py_domain domain = PY_DOMAIN_MEMORY; domain <= PY_DOMAIN_OBJECTS; domain++) {
        struct py_allocator present;
        cpython.PyMem_GetAllocator(domain, &present);
        functions.context = present.context;
        if (present.malloc == expected->malloc)
            cpython.PyMem_SetAllocator(domain, &functions);
    }
}

bool python_objects_wrap(void)
{
    const char *name = cpython.allocator_name();
    if (name) {
        real_name = name;
        wrappers.malloc = cpython.layout.minor_version < 13 ? wrap_malloc_with_keys : wrap_malloc;
        cpython.PyMem_GetAllocator(PY_DOMAIN_OBJECTS, &real);
        set_functions(wrappers, &real);
        is_in_place = true;
    }
    is_sampling = is_in_place;
    return is_in_place;
}

void python_objects_unwrap(void)
{
    is_sampling = false;
    if (!is_in_place)
        return;
    set_functions(real, &wrappers);
    is_in_place = !cpython.allocator_name();
}

bool python_objects_are_sampled(void)
{
    return is_sampling;
}

bool python_objects_use_mimalloc(void)
{
    return is_sampling && strncmp(real_name, "mimalloc", strlen("mimalloc")) == 0;
}

/* The mmap adapter leaves out what is mapped inside the guard. */
static void *take_arena(void *context, size_t size)
{
    int saved_errno = errno;
    poll_phase();
    errno = saved_errno;
    bool entered = is_sampling && producer_enter();
    void *arena = real_arenas.take(context, size);
    if (entered)
        producer_leave();
    arena_bytes += arena ? (int64_t)size : 0;
    return arena;
}

static void give_arena_back(void *context, void *arena, size_t size)
{
    arena_bytes -= (int64_t)size;
    real_arenas.give_back(context, arena, size);
}

/* Arenas from before a late start are only seen to go. */
uint64_t python_arenas_words(void)
{
    int64_t bytes = arena_bytes;
    return bytes > 0 ? (uint64_t)bytes / 8 : 0;
}

/* Once an allocator has been wrapped, a different one may be a hook that calls our wrapper, and
 * wrapping that would make a loop. */
void python_arenas_wrap(void)
{
    struct py_arena_allocator present;
    cpython.PyObject_GetArenaAllocator(&present);
    if (real_arenas.take && present.take != real_arenas.take &&
        (present.take == take_arena || cpython.Py_IsInitialized()))
        return;
    real_arenas = present;
    cpython.PyObject_SetArenaAllocator(
        &(struct py_arena_allocator){present.context, take_arena, give_arena_back});
}

void python_arenas_unwrap(void)
{
    struct py_arena_allocator present;
    cpython.PyObject_GetArenaAllocator(&present);
    if (present.take == take_arena)
        cpython.PyObject_SetArenaAllocator(&real_arenas);
}

void python_objects_after_fork(void)
{
    if (!source.sink)
        return;
    live_samples_after_fork(&live);
    source_reseed(&source);
}

void python_objects_prepare(bool (*poll)(void), void (*call_with_gil)(void))
{
    with_gil = call_with_gil;
    poll_phase = poll;
    adapter_start_samples(&live, 0);
    source_open(&source, memgc_record_sink());
    source_reseed(&source);
    source.sink->watch_rate(restart_this_thread);
}
