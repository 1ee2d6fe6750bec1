/* As glibc lays threads out on x86-64. The thread pointer is the address of its `struct pthread`,
 * static TLS lies below that, and below the TLS lies the stack of any thread but the first. */
#include "tools/target/thread_bounds.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    RED_ZONE_BYTES = 128,

    /* Of struct pthread. The first three places are part of the ABI, and the list follows that. */
    PTHREAD_ALIGNMENT = 64,
    PTHREAD_DTV = 8,
    PTHREAD_SELF = 16,
    PTHREAD_LIST = 704,
    PTHREAD_MOST_BYTES = 2560,

    DTV_ENTRY_BYTES = 16,
    DTV_MOST_ENTRIES = 4096,

    /* exit() is little more than one call, of a function that begins by saving registers. */
    EXIT_FUNCTION_BYTES = 32,
    SAVED_REGISTERS_BYTES = 6 * 8,
};

/* The memory that a thread was given. Its start and its size are neighbours in struct pthread, at a
 * place that differs between versions. Empty for the first thread. */
static struct span stack_block(struct frozen *frozen, uint64_t thread_pointer)
{
    enum { MOST_BYTES_ABOVE = 64 * 1024, LEAST_BYTES = 16 * 1024 };
    uint64_t words[PTHREAD_MOST_BYTES / 8];
    frozen_read(frozen, thread_pointer, words, sizeof words);
    for (size_t i = PTHREAD_MOST_BYTES / 8 - 1; i > PTHREAD_LIST / 8; i--) {
        struct span block = {words[i - 1], words[i - 1] + words[i]};
        if (words[i] >= LEAST_BYTES && span_holds(block, thread_pointer) &&
            block.end - thread_pointer <= MOST_BYTES_ABOVE && frozen_region_at(frozen, block.start))
            return block;
    }
    return (struct span){0};
}

/* The thread's vector of TLS blocks points at the static ones, which lie in a row, and at others
 * that came from malloc(). */
static uint64_t lowest_tls(struct frozen *frozen, uint64_t thread_pointer, uint64_t floor)
{
    uint64_t vector = frozen_word(frozen, thread_pointer + PTHREAD_DTV), lowest = thread_pointer;
    uint64_t count = MIN(frozen_word(frozen, vector - DTV_ENTRY_BYTES), DTV_MOST_ENTRIES);
    for (uint64_t i = 1; i <= count; i++) {
        uint64_t block = frozen_word(frozen, vector + i * DTV_ENTRY_BYTES);
        bool is_static = frozen_word(frozen, vector + i * DTV_ENTRY_BYTES + 8) == 0;
        if (is_static && floor <= block && block < lowest)
            lowest = block;
    }
    return lowest;
}

static struct span first_stack(const struct frozen *frozen)
{
    for (size_t i = frozen->region_count; i-- > 0;)
        if (strcmp(frozen->regions[i].name, "[stack]") == 0)
            return frozen->regions[i].span;
    return (struct span){0};
}

/* The frames of exit() lie where the program's were, and their unused slots still hold its
 * pointers. Only the registers that were saved on the way in are the program's. */
static void leave_out_exit(struct heap_thread *thread, struct frozen *frozen)
{
    for (uint64_t slot = thread->stack_pointer & -UINT64_C(8); slot < thread->stack.end;
         slot += 8) {
        if (frozen_word(frozen, slot) - thread->exit_function - 1 < EXIT_FUNCTION_BYTES) {
            thread->stack.start = thread->unused_stack.end = slot - SAVED_REGISTERS_BYTES;
            thread->register_count = thread->scratch_count = 0;
            return;
        }
    }
}

void thread_find_bounds(struct heap_thread *thread, struct frozen *frozen)
{
    uint64_t pointer = thread->thread_pointer;
    const struct region *home = frozen_region_at(frozen, pointer);
    struct span block = {0};
    if (home && frozen_word(frozen, pointer + PTHREAD_SELF) == pointer) {
        block = stack_block(frozen, pointer);
        thread->tls = (struct span){lowest_tls(frozen, pointer, MAX(block.start, home->span.start)),
                                    block.end ? block.end
                                              : MIN(pointer + PTHREAD_MOST_BYTES, home->span.end)};
    }
    if (block.end)
        thread->stack = (struct span){block.start, thread->tls.start};
    else if (thread->is_main)
        thread->stack = first_stack(frozen);

    /* On a coroutine's stack or a signal's, there is no telling how much of its own is in use. */
    if (!span_holds(thread->stack, thread->stack_pointer - RED_ZONE_BYTES))
        return;
    thread->unused_stack =
        (struct span){thread->stack.start, thread->stack_pointer - RED_ZONE_BYTES};
    thread->stack.start = thread->unused_stack.end;
    if (thread->exit_function)
        leave_out_exit(thread, frozen);
}

/* A stack that the program supplied leaves libc's lists, and may since hold anything. */
static bool is_listed(struct frozen *frozen, uint64_t thread_pointer)
{
    uint64_t link = thread_pointer + PTHREAD_LIST;
    return frozen_word(frozen, frozen_word(frozen, link) + 8) == link;
}

void threads_find_old_stacks(struct frozen *frozen, const struct heap_thread *model,
                             struct span span, struct spans *stacks)
{
    uint64_t tls_bytes = model->thread_pointer - model->tls.start;
    struct viewport *viewport = viewport_create(frozen);
    for (struct span piece; model->tls.end && frozen_next_written(frozen, &span, &piece);) {
        for (uint64_t at = roundup(piece.start, PTHREAD_ALIGNMENT);
             at + PTHREAD_ALIGNMENT <= piece.end; at += PTHREAD_ALIGNMENT) {
            const uint64_t *words =
                viewport_show(viewport, (struct span){at, at + PTHREAD_ALIGNMENT}, piece.end);
            if (words[0] != at || words[PTHREAD_SELF / 8] != at || !is_listed(frozen, at))
                continue;
            struct span block = stack_block(frozen, at);
            if (block.end)
                spans_add(stacks, (struct span){block.start, at - tls_bytes});
        }
    }
    free(viewport);
}
