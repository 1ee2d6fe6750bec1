/* A process at one instant, as walkers and searches see it: memory, modules and threads.
 *
 * Whatever stands behind it fills in the lists and provides `struct target_calls`. live_target.h
 * does so for a running process, and core_target.h for a core. Nothing that is read from a target
 * can be trusted.
 */
#ifndef TOOLS_TARGET_TARGET_H
#define TOOLS_TARGET_TARGET_H

#include "tools/target/machine.h"
#include "tools/target/modules.h"

#include <sys/param.h>

enum { WORD_BYTES = 8, TARGET_PAGE_BYTES = 4096, THREAD_SCRATCH_WORDS = 512 };

struct region {
    struct span span;
    char *name;
    bool is_anonymous; /* private, and of no file */
    bool is_shared;
    bool is_readable;
    bool begins_file;
};

struct target_thread {
    pid_t id;
    bool is_main;
    char name[16];
    struct machine_view registers;
    /* Values that are seldom the only pointer to a block, such as those of the vector registers. */
    uint64_t scratch[THREAD_SCRATCH_WORDS];
    size_t scratch_count;
    uint64_t exit_function; /* its address, if the thread is inside it; else 0 */

    /* Set by process_layout_find(). Each span may be empty. */
    bool has_stale_registers;
    struct span stack, unused_stack, tls;
    uint64_t stale_word; /* the address of one in `stack` that is not the program's, or 0 */
};

struct target {
    const struct target_calls *calls;
    struct modules *modules;
    struct region *regions; /* by address; no device's, and not the recorder's */
    size_t region_count, region_capacity;
    struct target_thread *threads;
    size_t thread_count;
    /* What the program has given to epoll, which may be its only pointers to its connections. */
    uint64_t *event_data;
    size_t event_count, event_capacity;
    /* What else only the kernel may hold: the values of timers, and the stacks for signals. */
    uint64_t *kernel_values;
    size_t kernel_value_count, kernel_value_capacity;
    char *doubt;              /* in the place of a path: what may hold blocks unseen; or NULL */
    bool has_untouched_pages; /* pages that were never touched pass for written ones */
    uint64_t shared_bytes;    /* resident in writable shared mappings; 0 for a core */
    bool is_unplanned;        /* a core that memgc did not write: threads stopped anywhere */

    struct cache_line *cache; /* target_peek()'s */
};

/* Each does what the target_ function of its name says. */
struct target_calls {
    bool (*read)(struct target *, uint64_t address, void *out, size_t bytes);
    bool (*next_written)(struct target *, struct span *rest, struct span *piece);
    bool (*is_intact)(struct target *);
    void (*close)(struct target *); /* frees the struct itself */
};

/* What cannot be read is given as zeros, and the result is then false. */
static inline bool target_read(struct target *target, uint64_t address, void *out, size_t bytes)
{
    return target->calls->read(target, address, out, bytes);
}

/* The same through a cache, for small reads that come again and again. */
bool target_peek(struct target *target, uint64_t address, void *out, size_t bytes);
/* 0 if it cannot be read. */
uint64_t target_word(struct target *target, uint64_t address);

/* Takes from the front of `rest` the next piece that the process has written to. Other pages hold
 * zeros or a file's contents, and so no pointer. Returns false if there is none. */
static inline bool target_next_written(struct target *target, struct span *rest, struct span *piece)
{
    return target->calls->next_written(target, rest, piece);
}

/* Whether the memory is still there. If not, reads have been giving zeros. */
static inline bool target_is_intact(struct target *target)
{
    return target->calls->is_intact(target);
}

/* Notes that the target lacks something that may hold blocks, unless it has a doubt already. The
 * text follows "held by". */
void target_add_doubt(struct target *target, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Frees all but the modules. `target` may be NULL. */
void target_close(struct target *target);

/* NULL if the address is in none. */
const struct region *target_region_at(const struct target *target, uint64_t address);
/* Whether every address of the span is in a readable region. */
bool target_covers(const struct target *target, struct span span);

/* For reading much memory from low to high. */
enum { READ_BUFFER_BYTES = 128 * 1024 };
struct read_buffer {
    struct target *target;
    struct span span;
    uint64_t words[READ_BUFFER_BYTES / 8];
};

/* free() frees it. */
struct read_buffer *read_buffer_create(struct target *target);

/* The words of `wanted`, which is aligned and at most READ_BUFFER_BYTES long. It reads ahead up to
 * `limit`. They last until the next call. */
static inline const uint64_t *read_buffer_get(struct read_buffer *buffer, struct span wanted,
                                              uint64_t limit)
{
    if (wanted.start < buffer->span.start || wanted.end > buffer->span.end) {
        uint64_t bytes = MIN(MAX(limit, wanted.end) - wanted.start, READ_BUFFER_BYTES);
        buffer->span = (struct span){wanted.start, wanted.start + bytes};
        target_read(buffer->target, wanted.start, buffer->words, bytes);
    }
    return buffer->words + (wanted.start - buffer->span.start) / 8;
}

#endif
