#include "runtime/producer/interpreter.h"

#include "channel/messages.h"

#include <sys/param.h>

void memgc_merge_key(struct stack_merge *merge, uintptr_t key)
{
    if (merge->next + merge->group_depth < PRODUCER_MAX_DEPTH)
        merge->group[merge->group_depth++] = (key ^ merge->key_salt) | PLACE_KEY;
    else
        merge->cut = true;
}

/* Puts the open group in the place of `replaced` entries at `at`. What does not fit is dropped from
 * the outer end. */
static void insert_group(struct stack_merge *merge, size_t at, size_t replaced,
                         uintptr_t stack_pointer)
{
    size_t from = at + replaced, keys = MIN(merge->group_depth, PRODUCER_MAX_DEPTH - at);
    size_t to = at + keys, outer = MIN(merge->depth - from, PRODUCER_MAX_DEPTH - to);
    merge->cut |= keys < merge->group_depth || outer < merge->depth - from;
    memmove(merge->entries + to, merge->entries + from, outer * sizeof(uintptr_t));
    memmove(merge->stack_pointers + to, merge->stack_pointers + from, outer * sizeof(uintptr_t));
    for (size_t i = 0; i < keys; i++) {
        merge->entries[at + i] = merge->group[i];
        merge->stack_pointers[at + i] = stack_pointer;
    }
    merge->depth = to + outer;
    merge->next = to;
    merge->group_depth = 0;
}

static void append_group(struct stack_merge *merge)
{
    size_t depth = merge->depth;
    insert_group(merge, depth, 0, depth > 0 ? merge->stack_pointers[depth - 1] : 0);
}

void memgc_merge_anchor(struct stack_merge *merge, uintptr_t anchor)
{
    const uintptr_t *starts = merge->stack_pointers;
    size_t i = merge->next;
    while (i + 1 < merge->depth && (anchor < starts[i] || anchor >= starts[i + 1]))
        i++;
    if (i + 1 >= merge->depth)
        append_group(merge);
    else if (merge->entries[i] & PLACE_KEY) /* another interpreter has replaced that frame */
        insert_group(merge, i + 1, 0, starts[i]);
    else
        insert_group(merge, i, merge->group_depth > 0, starts[i]);
}

/* If keys are left, the walk stopped before their anchor, so it is not known which native frames
 * they called. The stack then ends with those keys, after at least the innermost native frame. */
void memgc_merge_finish(struct stack_merge *merge)
{
    if (merge->group_depth > 0) {
        merge->depth = MIN(merge->depth, MAX(merge->next, 1));
        merge->cut = true;
        append_group(merge);
    }
    merge->next = 0;
}
