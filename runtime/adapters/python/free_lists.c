/* Invariant: a tracked block has not been freed, so it can be read. Nothing is written to it, and
 * a wrong guess at what it holds can only give a sample the wrong stack. */
#include "runtime/adapters/python/free_lists.h"

#include "base/hash.h"
#include "runtime/adapters/python/cpython.h"
#include "runtime/adapters/python/frames.h"
#include "runtime/source/traced_blocks.h"

enum {
    MAX_CHECKS = 16,
    LONG_LIFE_CALLS = 512, /* an object that lives through so many counts as long-lived */
    MAX_STACKS = 64,       /* that are taken for the sake of one block */
    MAX_BLOCK_WORDS = 26,  /* the longest tuple that is kept */
};

/* At most sites, no block is ever reused by another site. One that was tracked with no reuse
 * FIRST_TRIES times, or MORE_TRIES times since its last reuse, is only tracked once in RETRY_PERIOD
 * samples. */
enum { SITES = 1024, FIRST_TRIES = 8, MORE_TRIES = 64, RETRY_PERIOD = 64 };

enum state { UNSEEN, FIRST_USE, DEAD, REUSED };

struct reuse_check {
    const char *_Atomic block; /* NULL once it is forgotten */
    enum state state;
    unsigned count_offset;
    unsigned calls_left, stacks_left;
    int8_t *tries;
    struct sink_block sampled;
    double rate;
    struct producer_saved_stack *stack; /* of its reuse */
};

/* Interpreters with a GIL each may come here at once. Whoever finds `is_busy` set skips its check.
 */
static atomic_bool is_busy;
static const void *_Atomic owner;
static THREAD_LOCAL char this_thread;

static struct live_samples *live;
static struct reuse_check checks[MAX_CHECKS];
static unsigned used; /* the checks from here on are free */
static int8_t tries[SITES];

static struct producer_saved_stack stacks[MAX_CHECKS], last_stack;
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
    for (size_t i = 0; owner && i < MAX_CHECKS; i++)
        if (checks[i].block == block)
            checks[i].block = NULL;
}

void python_free_lists_forget_all(void)
{
    for (size_t i = 0; i < MAX_CHECKS; i++)
        checks[i].block = NULL;
}

void python_free_lists_after_fork(void)
{
    python_free_lists_forget_all();
    leave();
}

static bool should_check_site(int8_t *count)
{
    if (++*count == FIRST_TRIES + RETRY_PERIOD)
        *count = FIRST_TRIES;
    return *count <= FIRST_TRIES;
}

bool python_free_lists_track(struct live_samples *table, const void *block,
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
    while (slot < MAX_CHECKS && checks[slot].block)
        slot++;
    bool is_tracked = slot < MAX_CHECKS;
    if (is_tracked) {
        uint64_t site = hash_number(python_frames_instruction() * MAX_BLOCK_WORDS + sampled->words);
        live = table;
        owner = &this_thread;
        used = slot < used ? used : slot + 1;
        checks[slot] = (struct reuse_check){.block = block,
                                            .calls_left = LONG_LIFE_CALLS,
                                            .stacks_left = MAX_STACKS,
                                            .tries = &tries[site % SITES],
                                            .sampled = *sampled,
                                            .rate = rate,
                                            .stack = &stacks[slot]};
    }
    leave();
    return is_tracked;
}

/* Finds the reference count, if the block is of a kind that has a free list. */
static bool recognise(struct reuse_check *check, const char *block)
{
    enum { GC_HEADER = 16, KEYS_WORDS = 15, KEYS_SHAPE = 8 };
    static const char smallest_string_keys[] = {3, 3, 1};
    uint64_t words = check->sampled.words;
    if (words < 3)
        return false;
    const char *type = py_pointer_at(block, PY_OBJECT_TYPE);
    if (type == cpython.PyFloat_Type ||
        (type == cpython.PyLong_Type && cpython.layout.has_free_integers))
        return true;
    if (words == KEYS_WORDS &&
        memcmp(block + KEYS_SHAPE, smallest_string_keys, sizeof smallest_string_keys) == 0)
        return true;
    check->count_offset = GC_HEADER;
    type = words > 4 ? py_pointer_at(block, GC_HEADER + PY_OBJECT_TYPE) : NULL;
    return type == cpython.PyDict_Type || type == cpython.PyList_Type ||
           type == cpython.PyTuple_Type;
}

/* From 3.14, the list's link takes the place of the count. */
static bool is_alive(const struct reuse_check *check, const char *block)
{
    return py_word_at(block, check->count_offset) - 1 < UINT32_MAX;
}

static void move_sample(const struct reuse_check *check, const char *block)
{
    sink_token token = live_samples_take(live, block);
    if (!token)
        return;
    *check->tries = FIRST_TRIES - MORE_TRIES;
    live_samples_report_death(live, block, token);
    token = memgc_producer_allocate_saved(&check->sampled, check->stack);
    traced_add(live, block, token, &check->sampled, check->rate, "pymalloc");
}

/* Returns whether the block is still to be tracked. */
static bool follow(struct reuse_check *check, const char *block)
{
    if (check->state == UNSEEN) {
        if (!recognise(check, block) || !should_check_site(check->tries))
            return false;
        check->state = FIRST_USE;
    }
    if (!is_alive(check, block)) {
        check->state = DEAD;
    } else if (check->state == DEAD) {
        producer_copy_stack(check->stack, &last_stack);
        check->state = REUSED;
        check->calls_left = LONG_LIFE_CALLS;
    }
    if (--check->calls_left > 0)
        return true;
    if (check->state == REUSED)
        move_sample(check, block);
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
        if (checks[i].state == DEAD && (!is_saved || --checks[i].stacks_left == 0))
            checks[i].block = NULL;
}

__attribute__((noinline)) static bool check_all(const void *caller)
{
    if (!producer_enter())
        return true;
    KEEP_ERRNO;
    bool has_dead = false;
    for (size_t i = 0; i < used; i++) {
        const char *block = checks[i].block;
        if (block && follow(&checks[i], block))
            has_dead |= checks[i].state == DEAD;
        else
            checks[i].block = NULL;
    }
    if (has_dead)
        save_stack(caller);
    else
        last_line = 0;
    while (used > 0 && !checks[used - 1].block)
        used--;
    if (used == 0)
        owner = NULL;
    producer_leave();
    return used > 0;
}

/* The usual case: there is one block, and it lives on. */
static bool is_unchanged(void)
{
    const struct reuse_check *check = checks;
    const char *block = check->block;
    return used == 1 && block && (check->state == FIRST_USE || check->state == REUSED) &&
           check->calls_left > 1 && is_alive(check, block);
}

bool python_free_lists_check(const void *caller)
{
    if (!enter())
        return false;
    bool goes_on = owner == &this_thread;
    if (goes_on && is_unchanged())
        checks[0].calls_left--;
    else if (goes_on)
        goes_on = check_all(caller);
    leave();
    return goes_on;
}
