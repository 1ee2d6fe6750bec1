#include "tools/heaps/process_layout.h"

#include "tools/support/memory.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_SEGMENTS = 64 };

/* Returns how many there are: none, if the region is not the beginning of a loaded module. */
static size_t read_segments(struct target *target, const struct region *region,
                            Elf64_Phdr segments[static MOST_SEGMENTS])
{
    Elf64_Ehdr header;
    if (!region->begins_file || !region->is_readable ||
        !target_read(target, region->span.start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > MOST_SEGMENTS ||
        !target_read(target, region->span.start + header.e_phoff, segments,
                     header.e_phnum * sizeof *segments))
        return 0;
    size_t count = 0;
    for (size_t i = 0; i < header.e_phnum; i++)
        if (segments[i].p_type == PT_LOAD)
            segments[count++] = segments[i];
    return count;
}

/* A program may map an ELF file only to read it. Its data is then not where its headers say. */
static bool is_loaded(const struct target *target, const struct region *first, uint64_t data)
{
    const struct region *region = target_region_at(target, data);
    return region && region != first && strcmp(region->name, first->name) == 0;
}

static void find_data(struct process_layout *layout, const struct region *first)
{
    struct target *target = layout->target;
    Elf64_Phdr segments[MOST_SEGMENTS];
    size_t count = read_segments(target, first, segments);
    const struct module *module =
        SPAN_FIND(target->modules->items, target->modules->count, first->span.start);
    if (count == 0 || !module)
        return;
    uint64_t bias = first->span.start - (segments[0].p_vaddr & -TARGET_PAGE_BYTES);
    for (const Elf64_Phdr *segment = segments; segment < segments + count; segment++) {
        struct span data = {bias + segment->p_vaddr, bias + segment->p_vaddr + segment->p_memsz};
        if (!(segment->p_flags & PF_W) ||
            (segment->p_filesz > 0 && !is_loaded(target, first, data.start)))
            continue;
        APPEND(layout->segments, layout->segment_count, layout->segment_capacity,
               (struct data_segment){data, module});
        spans_add(&layout->known, data);
    }
}

/* Stale words below a stack pointer would hide leaks, so the exact bounds of stacks and TLS matter.
 *
 * This is how glibc lays threads out on x86-64. The thread pointer is the address of its `struct
 * pthread`, static TLS lies below that, and below the TLS lies the stack of any thread but the
 * first. */
enum {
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

/* Whether the function at that address begins with this code. */
static bool has_code(struct target *target, uint64_t address, const char *code, size_t bytes)
{
    static const char end_branch[] = "\xf3\x0f\x1e\xfa";
    char found[32];
    target_peek(target, address, found, sizeof found);
    return memcmp(found + (memcmp(found, end_branch, 4) == 0 ? 4 : 0), code, bytes) == 0;
}

/* Some builds of exit() align their frame by pushing %rax, which holds the last result. */
static bool pushes_last_result(struct target *target, uint64_t function)
{
    return has_code(target, function, "\x50", 1);
}

/* The frames of exit() lie where the program's were, and their unused slots still hold its
 * pointers. Only the registers that were saved on the way in are the program's. */
static void leave_out_exit(struct target_thread *thread, struct target *target)
{
    for (uint64_t slot = thread->registers.sp & -UINT64_C(8); slot < thread->stack.end; slot += 8) {
        if (target_word(target, slot) - thread->exit_function - 1 < EXIT_FUNCTION_BYTES) {
            thread->stack.start = thread->unused_stack.end = slot - SAVED_REGISTERS_BYTES;
            thread->has_stale_registers = true;
            if (pushes_last_result(target, thread->exit_function))
                thread->stale_word = slot + WORD_BYTES;
            return;
        }
    }
}

/* A coroutine's stack, or a signal's, may be a local array, with frames below it that are in use.
 * The sign is the address in libc to which the function at the top of that stack returns. */
static bool is_on_inner_stack(const struct target_thread *thread, struct target *target)
{
    enum { INTERRUPTED_SP = 168, MOST_INNER_BYTES = 8 << 20 };
    static const char end_context[] = "\x48\x89\xdc";                  /* mov %rbx, %rsp */
    static const char end_signal[] = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"; /* rt_sigreturn() */
    const struct module *libc = target->modules->libc ?: target->modules->program;
    uint64_t sp = thread->registers.sp & -UINT64_C(8);
    for (uint64_t slot = sp; libc && slot < MIN(thread->stack.end, sp + MOST_INNER_BYTES);
         slot += 8) {
        uint64_t word = target_word(target, slot);
        if (!span_holds(libc->code->span, word))
            continue;
        if (has_code(target, word, end_context, sizeof end_context - 1) ||
            (has_code(target, word, end_signal, sizeof end_signal - 1) &&
             span_holds((struct span){thread->stack.start, sp},
                        target_word(target, slot + INTERRUPTED_SP))))
            return true;
    }
    return false;
}

static void thread_find_bounds(struct target_thread *thread, struct target *target)
{
    uint64_t pointer = thread->registers.thread_pointer;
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
    if (!span_holds(thread->stack, thread->registers.sp - MACHINE_RED_ZONE_BYTES) ||
        is_on_inner_stack(thread, target))
        return;
    thread->unused_stack =
        (struct span){thread->stack.start, thread->registers.sp - MACHINE_RED_ZONE_BYTES};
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

void process_layout_old_stacks(struct process_layout *layout, struct span span,
                               struct spans *stacks)
{
    struct target *target = layout->target;
    const struct target_thread *model = &target->threads[0]; /* all have as much static TLS */
    uint64_t tls_bytes = model->registers.thread_pointer - model->tls.start;
    struct read_buffer *buffer = read_buffer_create(target);
    for (struct span piece; model->tls.end && target_next_written(target, &span, &piece);) {
        for (uint64_t at = roundup(piece.start, PTHREAD_ALIGNMENT);
             at + PTHREAD_ALIGNMENT <= piece.end; at += PTHREAD_ALIGNMENT) {
            const uint64_t *words =
                read_buffer_get(buffer, (struct span){at, at + PTHREAD_ALIGNMENT}, piece.end);
            if (words[0] != at || words[PTHREAD_SELF / 8] != at || !is_listed(target, at))
                continue;
            struct span block = stack_block(target, at);
            spans_add(&layout->stacks, block);
            if (block.end)
                spans_add(stacks, (struct span){block.start, at - tls_bytes});
        }
    }
    free(buffer);
}

void process_layout_find(struct process_layout *layout)
{
    struct target *target = layout->target;
    for (size_t i = 0; i < target->region_count; i++)
        find_data(layout, &target->regions[i]);
    for (size_t i = 0; i < target->thread_count; i++) {
        struct target_thread *thread = &target->threads[i];
        thread_find_bounds(thread, target);
        spans_add(&layout->known, thread->stack);
        spans_add(&layout->known, thread->tls);
        spans_add(&layout->dead, thread->unused_stack);
        spans_add(&layout->stacks, thread->unused_stack);
        spans_add(&layout->stacks, thread->stack);
        spans_add(&layout->stacks, thread->tls);
    }
}

const struct data_segment *process_layout_next_word(const struct process_layout *layout,
                                                    const struct module *module, uint64_t *at)
{
    uint64_t next = MAX(*at + WORD_BYTES, module ? module->span.start : 0);
    const struct data_segment *segment = SPAN_ABOVE(layout->segments, layout->segment_count, next);
    if (!module || !segment || segment->module != module)
        return NULL;
    *at = MAX(next, segment->span.start & -(uint64_t)WORD_BYTES);
    return segment;
}

void process_layout_free(struct process_layout *layout)
{
    free(layout->segments);
    spans_free(&layout->known);
    spans_free(&layout->dead);
    spans_free(&layout->stacks);
    spans_free(&layout->support);
}
