/* As glibc lays threads out on x86-64. The thread pointer is the address of its `struct pthread`,
 * static TLS lies below that, and below the TLS lies the stack of any thread but the first. */
#include "tools/heaps/process_layout.h"

#include <stdlib.h>
#include <string.h>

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
static struct span stack_block(struct target *target, uint64_t thread_pointer)
{
    enum { MOST_BYTES_ABOVE = 64 * 1024, LEAST_BYTES = 16 * 1024 };
    uint64_t words[PTHREAD_MOST_BYTES / 8];
    target_read(target, thread_pointer, words, sizeof words);
    for (size_t i = PTHREAD_MOST_BYTES / 8 - 1; i > PTHREAD_LIST / 8; i--) {
        struct span block = {words[i - 1], words[i - 1] + words[i]};
        if (words[i] >= LEAST_BYTES && span_holds(block, thread_pointer) &&
            block.end - thread_pointer <= MOST_BYTES_ABOVE && target_region_at(target, block.start))
            return block;
    }
    return (struct span){0};
}

/* The thread's vector of TLS blocks points at the static ones, which lie in a row, and at others
 * that came from malloc(). */
static uint64_t lowest_tls(struct target *target, uint64_t thread_pointer, uint64_t floor)
{
    uint64_t vector = target_word(target, thread_pointer + PTHREAD_DTV), lowest = thread_pointer;
    uint64_t count = MIN(target_word(target, vector - DTV_ENTRY_BYTES), DTV_MOST_ENTRIES);
    for (uint64_t i = 1; i <= count; i++) {
        uint64_t block = target_word(target, vector + i * DTV_ENTRY_BYTES);
        bool is_static = target_word(target, vector + i * DTV_ENTRY_BYTES + 8) == 0;
        if (is_static && floor <= block && block < lowest)
            lowest = block;
    }
    return lowest;
}

static struct span first_stack(const struct target *target)
{
    for (size_t i = target->region_count; i-- > 0;)
        if (strcmp(target->regions[i].name, "[stack]") == 0)
            return target->regions[i].span;
    return (struct span){0};
}

/* The frames of exit() lie where the program's were, and their unused slots still hold its
 * pointers. Only the registers that were saved on the way in are the program's. */
static void leave_out_exit(struct target_thread *thread, struct target *target)
{
    for (uint64_t slot = thread->stack_pointer & -UINT64_C(8); slot < thread->stack.end;
         slot += 8) {
        if (target_word(target, slot) - thread->exit_function - 1 < EXIT_FUNCTION_BYTES) {
            thread->stack.start = thread->unused_stack.end = slot - SAVED_REGISTERS_BYTES;
            thread->register_count = thread->scratch_count = 0;
            return;
        }
    }
}

void thread_find_bounds(struct target_thread *thread, struct target *target)
{
    uint64_t pointer = thread->thread_pointer;
    const struct region *region = target_region_at(target, pointer);
    struct span block = {0};
    if (region && target_word(target, pointer + PTHREAD_SELF) == pointer) {
        block = stack_block(target, pointer);
        thread->tls = (struct span){
            lowest_tls(target, pointer, MAX(block.start, region->span.start)),
            block.end ? block.end : MIN(pointer + PTHREAD_MOST_BYTES, region->span.end)};
    }
    if (block.end)
        thread->stack = (struct span){block.start, thread->tls.start};
    else if (thread->is_main)
        thread->stack = first_stack(target);

    /* On a coroutine's stack or a signal's, there is no telling how much of its own is in use. */
    if (!span_holds(thread->stack, thread->stack_pointer - RED_ZONE_BYTES))
        return;
    thread->unused_stack =
        (struct span){thread->stack.start, thread->stack_pointer - RED_ZONE_BYTES};
    thread->stack.start = thread->unused_stack.end;
    if (thread->exit_function)
        leave_out_exit(thread, target);
}

/* When its thread ends, a stack that the program supplied leaves libc's lists. The program may
 * since have put anything there. */
static bool is_listed(struct target *target, uint64_t thread_pointer)
{
    uint64_t link = thread_pointer + PTHREAD_LIST;
    return target_word(target, target_word(target, link) + 8) == link;
}

void threads_find_old_stacks(struct target *target, struct span span, struct spans *stacks)
{
    const struct target_thread *model = &target->threads[0]; /* all have as much static TLS */
    uint64_t tls_bytes = model->thread_pointer - model->tls.start;
    struct read_buffer *buffer = read_buffer_create(target);
    for (struct span piece; model->tls.end && target_next_written(target, &span, &piece);) {
        for (uint64_t at = roundup(piece.start, PTHREAD_ALIGNMENT);
             at + PTHREAD_ALIGNMENT <= piece.end; at += PTHREAD_ALIGNMENT) {
            const uint64_t *words =
                read_buffer_get(buffer, (struct span){at, at + PTHREAD_ALIGNMENT}, piece.end);
            if (words[0] != at || words[PTHREAD_SELF / 8] != at || !is_listed(target, at))
                continue;
            struct span block = stack_block(target, at);
            if (block.end)
                spans_add(stacks, (struct span){block.start, at - tls_bytes});
        }
    }
    free(buffer);
}
