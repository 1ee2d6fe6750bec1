#include "tools/analysis/own_site.h"

#include "tools/analysis/pattern.h"
#include "tools/support/memory.h"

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

static const char *find_hint(struct stacks *stacks, const struct frame_names *frame,
                             const struct frame_traits *traits)
{
    bool is_only_a_module = traits->role == ROLE_LIBRARY && traits->inner_role == ROLE_UNNAMED;
    char *hint = is_only_a_module ? must_strdup(basename(frame->module)) : frame_hint(frame);
    const char *interned = hint ? intern_text(&stacks->names, hint) : NULL;
    free(hint);
    return interned;
}

struct frame_traits own_site_classify(const struct filter *filter, struct stacks *stacks,
                                      const struct frame_names *frame,
                                      const struct installation *process, bool is_allocator)
{
    const struct pattern *own = filter->patterns[PATTERN_OWN];
    bool is_in_claimed_package = patterns_name_package(own, frame);
    struct frame_traits traits = {.is_interpreted = frame->interpreter != NULL,
                                  .is_claimed = patterns_match_frame(own, frame) ||
                                                (is_in_claimed_package && frame->interpreter),
                                  .is_in_claimed_package = is_in_claimed_package,
                                  .is_main = strcmp(frame->qualified, "main") == 0,
                                  .has_source = frame_has_source(frame)};
    traits.role = traits.inner_role =
        traits.is_claimed ? ROLE_OWN : choose_role(filter, frame, is_allocator);
    if (!traits.is_claimed && !frame->interpreter && traits.role != ROLE_LIBRARY &&
        installed_library_holds(frame, process))
        traits.role = ROLE_LIBRARY;
    if (!is_allocator && (traits.role != ROLE_OWN || !traits.is_interpreted))
        traits.hint = find_hint(stacks, frame, &traits);
    return traits;
}
