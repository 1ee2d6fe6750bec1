/* Invariant: a watched block has not been freed, so it can be read. Nothing is written to it, and
 * a wrong guess at what it holds can only give a sample the wrong stack. */
#include "runtime/adapters/python/free_lists.h"

#include "base/hash.h"
#include "runtime/adapters/python/cpython.h"
#include "runtime/adapters/python/frames.h"
#include "runtime/source/traced_blocks.h"

#include <errno.h>

enum {
    WATCHES = 16,
    PATIENCE_CALLS = 512, /* an object that lives through so many is there to stay */
    MAX_STACKS = 64,      /* that are taken for the sake of one block */
    MAX_BLOCK_WORDS = 26, /* the longest tuple that is kept */
};

/* Most sites never lose a block to another. One that has been watched in vain FIRST_TRIES times,
 * or MORE_TRIES times since it did lose one, is only watched once in RETRY_PERIOD samples. */
enum { SITES = 1024, FIRST_TRIES = 8, MORE_TRIES = 64, RETRY_PERIOD = 64 };

enum state { UNSEEN, FIRST_LIFE, DEAD, LATER_LIFE };

struct watch {
    const char *_Atomic block; /* NULL once it is forgotten */
    enum state state;
    unsigned count_offset;
    unsigned calls_left, stacks_left;
    int8_t *tries;
    struct sink_block sampled;
    double rate;
    struct producer_saved_stack *stack; /* of its later life */
};

/* Interpreters with a GIL each may come here at once. Whoever finds `is_busy` set goes away. */
static atomic_bool is_busy;
static const void *_Atomic owner;
static THREAD_LOCAL char this_thread;

static struct live_samples *live;
static struct watch watches[WATCHES];
static unsigned used; /* the watches from here on are free */
static int8_t tries[SITES];

static struct producer_saved_stack stacks[WATCHES], last_stack;
static uint64_t last_line; /* of `last_stack`; 0 if that is out of date */

static bool enter(void)
{
    return !atomic_exchange_explicit(&is_busy, true, memory_order_acquire);
}

static void leave(void)
{
    atomic_store_explicit(&is_busy, false, memory_order_release);
}

void python_free_lists_forget(const void *block)
{
    for (size_t i = 0; owner && i < WATCHES; i++)
        if (watches[i].block == block)
            watches[i].block = NULL;
}

void python_free_lists_forget_all(void)
{
    for (size_t i = 0; i < WATCHES; i++)
        watches[i].block = NULL;
}

void python_free_lists_after_fork(void)
{
    python_free_lists_forget_all();
    leave();
}

static bool is_worth_a_try(int8_t *count)
{
    if (++*count == FIRST_TRIES + RETRY_PERIOD)
        *count = FIRST_TRIES;
    return *count <= FIRST_TRIES;
}

bool python_free_lists_watch(struct live_samples *table, const void *block,
                             const struct sink_block *sampled, double rate)
{
    if (sampled->words > MAX_BLOCK_WORDS || !enter())
        return false;
    if (owner != &this_thread) {
        python_free_lists_forget_all();
        used = 0;
        last_line = 0;
    }
    unsigned slot = 0;
    while (slot < WATCHES && watches[slot].block)
        slot++;
    bool is_watched = slot < WATCHES;
    if (is_watched) {
        uint64_t site = hash_number(python_frames_instruction() * MAX_BLOCK_WORDS + sampled->words);
        live = table;
        owner = &this_thread;
        used = slot < used ? used : slot + 1;
        watches[slot] = (struct watch){.block = block,
                                       .calls_left = PATIENCE_CALLS,
                                       .stacks_left = MAX_STACKS,
                                       .tries = &tries[site % SITES],
                                       .sampled = *sampled,
                                       .rate = rate,
                                       .stack = &stacks[slot]};
    }
    leave();
    return is_watched;
}

/* Finds the reference count, if the block is of a kind that has a free list. */
static bool recognise(struct watch *watch, const char *block)
{
    enum { GC_HEADER = 16, KEYS_WORDS = 15, KEYS_SHAPE = 8 };
    static const char smallest_string_keys[] = {3, 3, 1};
    uint64_t words = watch->sampled.words;
    if (words < 3)
        return false;
    const char *type = py_pointer_at(block, PY_OBJECT_TYPE);
    if (type == cpython.PyFloat_Type ||
        (type == cpython.PyLong_Type && cpython.layout.has_free_integers))
        return true;
    if (words == KEYS_WORDS &&
        memcmp(block + KEYS_SHAPE, smallest_string_keys, sizeof smallest_string_keys) == 0)
        return true;
    watch->count_offset = GC_HEADER;
    type = words > 4 ? py_pointer_at(block, GC_HEADER + PY_OBJECT_TYPE) : NULL;
    return type == cpython.PyDict_Type || type == cpython.PyList_Type ||
           type == cpython.PyTuple_Type;
}

/* From 3.14, the list's link takes the place of the count. */
static bool is_alive(const struct watch *watch, const char *block)
{
    return py_word_at(block, watch->count_offset) - 1 < UINT32_MAX;
}

static void move_sample(const struct watch *watch, const char *block)
{
    sink_token token = live_samples_take(live, block);
    if (!token)
        return;
    *watch->tries = FIRST_TRIES - MORE_TRIES;
    live_samples_report_death(block, token);
    token = traced_token(memgc_producer_allocate_saved(&watch->sampled, watch->stack));
    token = live_samples_add(live, block, token);
    source_fire(watch->rate, &watch->sampled, watch->sampled.words, "pymalloc", block, token);
}

/* Returns whether the block is still to be watched. */
static bool follow(struct watch *watch, const char *block)
{
    if (watch->state == UNSEEN) {
        if (!recognise(watch, block) || !is_worth_a_try(watch->tries))
            return false;
        watch->state = FIRST_LIFE;
    }
    if (!is_alive(watch, block)) {
        watch->state = DEAD;
    } else if (watch->state == DEAD) {
        producer_copy_stack(watch->stack, &last_stack);
        watch->state = LATER_LIFE;
        watch->calls_left = PATIENCE_CALLS;
    }
    if (--watch->calls_left > 0)
        return true;
    if (watch->state == LATER_LIFE)
        move_sample(watch, block);
    return false;
}

/* Any dead block may be back by the next call. */
static void save_stack(const void *caller)
{
    uint64_t line = python_frames_line();
    if (line == last_line)
        return;
    bool is_saved = memgc_producer_save_stack(caller, &last_stack);
    last_line = is_saved ? line : 0;
    for (size_t i = 0; i < used; i++)
        if (watches[i].state == DEAD && (!is_saved || --watches[i].stacks_left == 0))
            watches[i].block = NULL;
}

__attribute__((noinline)) static bool look_closely(const void *caller)
{
    if (!producer_enter())
        return true;
    int saved_errno = errno;
    bool has_dead = false;
    for (size_t i = 0; i < used; i++) {
        const char *block = watches[i].block;
        if (block && follow(&watches[i], block))
            has_dead |= watches[i].state == DEAD;
        else
            watches[i].block = NULL;
    }
    if (has_dead)
        save_stack(caller);
    else
        last_line = 0;
    while (used > 0 && !watches[used - 1].block)
        used--;
    if (used == 0)
        owner = NULL;
    errno = saved_errno;
    producer_leave();
    return used > 0;
}

/* The usual case: there is one block, and it lives on. */
static bool is_quiet(void)
{
    const struct watch *watch = watches;
    const char *block = watch->block;
    return used == 1 && block && (watch->state == FIRST_LIFE || watch->state == LATER_LIFE) &&
           watch->calls_left > 1 && is_alive(watch, block);
}

bool python_free_lists_look(const void *caller)
{
    if (!enter())
        return false;
    bool goes_on = owner == &this_thread;
    if (goes_on && is_quiet())
        watches[0].calls_left--;
    else if (goes_on)
        goes_on = look_closely(caller);
    leave();
    return goes_on;
}
