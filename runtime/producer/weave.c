#include "runtime/producer/interpreter.h"

#include "channel/messages.h"

void memgc_weave_key(struct weave *weave, uintptr_t key)
{
    if (weave->depth < PRODUCER_MAX_DEPTH)
        weave->out[weave->depth++] = key | PLACE_KEY;
    else
        weave->cut = true;
}

/* Puts the next `count` native frames inside the open group, and closes that. */
static void insert_native(struct weave *weave, size_t count)
{
    uintptr_t *group = weave->out + weave->group;
    size_t room = PRODUCER_MAX_DEPTH - weave->group, keys = weave->depth - weave->group;
    size_t fitting = count < room ? count : room;
    size_t kept_keys = keys < room - fitting ? keys : room - fitting;
    weave->cut |= fitting < count || kept_keys < keys;
    memmove(group + fitting, group, kept_keys * sizeof *group);
    for (size_t i = 0; i < fitting; i++)
        group[i] = weave->native[weave->next_native + i] & ~PLACE_KEY;
    weave->next_native += count;
    weave->depth = weave->group += fitting + kept_keys;
}

void memgc_weave_anchor(struct weave *weave, uintptr_t anchor)
{
    const uintptr_t *starts = weave->stack_pointers;
    for (size_t i = weave->next_native; i + 1 < weave->native_depth; i++) {
        if (starts[i] > anchor || anchor >= starts[i + 1])
            continue;
        bool has_keys = weave->depth > weave->group;
        insert_native(weave, i - weave->next_native);
        weave->next_native += has_keys;
        return;
    }
    insert_native(weave, weave->native_depth - weave->next_native);
}

/* Keys with no anchor were cut short. Of the native frames, only the innermost is surely inside. */
void memgc_weave_finish(struct weave *weave)
{
    size_t left = weave->native_depth - weave->next_native;
    if (weave->depth > weave->group) {
        left = weave->next_native == 0 && left > 0;
        weave->cut = true;
    }
    insert_native(weave, left);
}
