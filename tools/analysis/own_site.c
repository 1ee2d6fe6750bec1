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

struct frame_traits own_site_classify(const struct filter *filter, struct stacks *stacks,
                                      const struct frame_names *frame, bool is_allocator)
{
    bool is_claimed = patterns_match_frame(filter->patterns[PATTERN_OWN], frame);
    struct frame_traits traits = {.role = is_claimed ? ROLE_OWN
                                                     : choose_role(filter, frame, is_allocator),
                                  .is_interpreted = frame->interpreter != NULL,
                                  .is_claimed = is_claimed,
                                  .is_main = strcmp(frame->qualified, "main") == 0};
    if (traits.role != ROLE_OWN && !is_allocator) {
        char *hint = frame_hint(frame);
        traits.hint = hint ? intern_text(&stacks->names, hint) : NULL;
        free(hint);
    }
    return traits;
}
