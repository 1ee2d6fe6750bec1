#include "tools/analysis/own_site.h"

#include "tools/analysis/pattern.h"

#include <stdlib.h>
#include <string.h>

static enum frame_role choose_role(const struct filter *filter, const struct frame_names *frame,
                                   bool is_allocator)
{
    if (patterns_match_frame(filter->patterns[PATTERN_LIBRARY], frame))
        return ROLE_LIBRARY;
    enum frame_role role = frame_role(frame);
    return is_allocator && role != ROLE_LIBRARY ? ROLE_WRAPPER : role;
}

struct verdict own_site_judge(const struct filter *filter, struct stacks *stacks,
                              const struct frame_names *frame, bool is_allocator)
{
    bool is_claimed = patterns_match_frame(filter->patterns[PATTERN_OWN], frame);
    struct verdict verdict = {.role =
                                  is_claimed ? ROLE_OWN : choose_role(filter, frame, is_allocator),
                              .is_interpreted = frame->interpreter != NULL,
                              .is_claimed = is_claimed,
                              .is_main = strcmp(frame->qualified, "main") == 0};
    if (verdict.role != ROLE_OWN && !is_allocator) {
        char *hint = frame_hint(frame);
        verdict.hint = hint ? intern_text(&stacks->names, hint) : NULL;
        free(hint);
    }
    return verdict;
}
