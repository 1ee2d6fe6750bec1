/* What memgc why shows, in words or as JSON. */
#ifndef TOOLS_COMMANDS_WHY_ANSWER_H
#define TOOLS_COMMANDS_WHY_ANSWER_H

#include "tools/commands/view/run_snapshot.h"
#include "trace/allocators.h"

struct why_answer {
    size_t row_limit;  /* of each list */
    size_t path_limit; /* below each holder or site */
    struct run_snapshot run;
};

void why_print_text(const struct why_answer *answer);
void why_print_json(const struct why_answer *answer);

static inline const char *refused_heap_name(const struct snapshot_refusal *refusal)
{
    return allocator_traits(allocator_of_snapshot(refusal->heap))->name;
}

#endif
