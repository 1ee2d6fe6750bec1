#include "tools/heaps/root_set.h"

#include "tools/support/memory.h"

#include <stdlib.h>

enum { GENERAL_REGISTERS = 16 };

/* The search numbers a group's words in 32 bits. */
#define LARGEST_GROUP_BYTES (UINT64_C(8) << 31)

void root_set_add(struct root_set *roots, struct root_group group)
{
    struct span rest = {roundup(group.span.start, 8), group.span.end & -UINT64_C(8)};
    while (rest.start < rest.end || group.value_count > 0) {
        group.span.start = rest.start;
        group.span.end = rest.start += MIN(rest.end - rest.start, LARGEST_GROUP_BYTES);
        APPEND(roots->groups, roots->count, roots->capacity, group);
        group.value_count = 0;
    }
}

static void add_outside(struct root_set *roots, struct root_group group, struct spans *holes)
{
    for (struct span rest = group.span; spans_next_gap(holes, &rest, &group.span);)
        root_set_add(roots, group);
}

static void add_thread(struct root_set *roots, const struct target_thread *thread)
{
    root_set_add(roots, (struct root_group){ROOT_TLS, RANK_TLS, thread, .span = thread->tls});
    struct root_group stack = {ROOT_STACK, RANK_STACKS, thread, .span = thread->stack};
    if (thread->stale_word) {
        stack.span.end = thread->stale_word;
        root_set_add(roots, stack);
        stack.span = (struct span){thread->stale_word + WORD_BYTES, thread->stack.end};
    }
    root_set_add(roots, stack);
    if (thread->has_stale_registers)
        return;
    root_set_add(roots, (struct root_group){ROOT_REGISTER, RANK_STACKS, thread,
                                            .values = thread->registers.dwarf,
                                            .value_count = GENERAL_REGISTERS});
    root_set_add(roots, (struct root_group){ROOT_REGISTER, RANK_DOUBTFUL, thread,
                                            .values = thread->scratch,
                                            .value_count = thread->scratch_count});
}

void root_set_add_variables(struct root_set *roots, struct process_layout *layout,
                            const struct spans *own, const struct module *doubtful)
{
    struct spans holes = {0};
    spans_add_all(&holes, own);
    spans_add_all(&holes, &layout->dead);
    for (size_t i = 0; i < layout->segment_count; i++) {
        const struct data_segment *data = &layout->segments[i];
        enum root_rank rank = module_is_program(data->module) ? RANK_PROGRAM
                              : data->module == doubtful      ? RANK_DOUBTFUL
                                                              : RANK_LIBRARIES;
        add_outside(roots, (struct root_group){ROOT_GLOBAL, rank, .span = data->span}, &holes);
    }
    for (size_t i = 0; i < layout->target->thread_count; i++)
        add_thread(roots, &layout->target->threads[i]);
    spans_free(&holes);
}

void root_set_add_mappings(struct root_set *roots, struct process_layout *layout,
                           const struct spans *own)
{
    struct target *target = layout->target;
    struct spans holes = {0}, old_stacks = {0};
    spans_add_all(&holes, own);
    spans_add_all(&holes, &layout->dead);
    spans_add_all(&holes, &layout->known);
    for (size_t i = 0; i < target->region_count; i++)
        for (struct span rest = target->regions[i].span, gap;
             target->regions[i].is_anonymous && spans_next_gap(&holes, &rest, &gap);)
            process_layout_old_stacks(layout, gap, &old_stacks);
    spans_add_all(&holes, &old_stacks);
    for (size_t i = 0; i < target->region_count; i++)
        add_outside(
            roots,
            (struct root_group){ROOT_MAPPING, RANK_MAPPINGS, .span = target->regions[i].span},
            &holes);
    root_set_add(roots, (struct root_group){ROOT_EPOLL, RANK_MAPPINGS, .values = target->event_data,
                                            .value_count = target->event_count});
    root_set_add(roots,
                 (struct root_group){ROOT_KERNEL, RANK_MAPPINGS, .values = target->kernel_values,
                                     .value_count = target->kernel_value_count});
    spans_free(&old_stacks);
    spans_free(&holes);
}

void root_set_free(struct root_set *roots)
{
    free(roots->groups);
    *roots = (struct root_set){0};
}
