#include "tools/analysis/own_site.h"

#include "tools/analysis/pattern.h"
#include "tools/support/memory.h"

#include <stdlib.h>
#include <string.h>

static enum frame_role choose_role(const struct filter *filter, const struct frame_names *frame,
                                   struct frame_owner owner, bool is_allocator)
{
    if (patterns_match_frame(filter->patterns[PATTERN_LIBRARY], frame))
        return ROLE_LIBRARY;
    enum frame_role role = frame_role(frame, owner);
    return is_allocator && role != ROLE_LIBRARY ? ROLE_WRAPPER : role;
}

static const char *find_hint(struct stacks *stacks, const struct frame_names *frame,
                             struct frame_owner owner, const struct frame_traits *traits)
{
    bool is_only_a_module = traits->role == ROLE_LIBRARY && traits->inner_role == ROLE_UNNAMED;
    char *hint = is_only_a_module ? must_strdup(basename(frame->module)) : frame_hint(frame, owner);
    const char *interned = hint ? intern_text(&stacks->names, hint) : NULL;
    free(hint);
    return interned;
}

struct frame_traits own_site_classify(const struct filter *filter, struct stacks *stacks,
                                      const struct frame_names *frame,
                                      const struct installation *process, bool is_allocator)
{
    const struct pattern *own = filter->patterns[PATTERN_OWN];
    struct frame_owner owner = frame_find_owner(frame);
    enum frame_role role = choose_role(filter, frame, owner, is_allocator);
    enum origin origin =
        frame->interpreter || role == ROLE_LIBRARY ? ORIGIN_USER : installed_origin(frame, process);
    bool is_installed = origin == ORIGIN_LIBRARY;
    bool is_in_claimed_package = patterns_name_package(own, frame);
    bool is_claimed =
        patterns_match_frame(own, frame) || (is_in_claimed_package && frame->interpreter);
    /* A library that is claimed as a whole keeps its wrappers, or one would have all its bytes. */
    if (is_claimed && is_installed && role != ROLE_OWN &&
        (role == ROLE_UNNAMED || !patterns_match_function(own, frame)))
        is_claimed = is_installed = false;

    role = is_claimed ? ROLE_OWN : role;
    struct frame_traits traits = {.role = is_installed && !is_claimed ? ROLE_LIBRARY : role,
                                  .inner_role = role,
                                  .origin = origin,
                                  .is_interpreted = frame->interpreter != NULL,
                                  .is_claimed = is_claimed,
                                  .is_in_claimed_package = is_in_claimed_package,
                                  .is_main = strcmp(frame->qualified, "main") == 0,
                                  .has_source = frame_has_source(frame)};
    if (!is_allocator && (traits.role != ROLE_OWN || !traits.is_interpreted))
        traits.hint = find_hint(stacks, frame, owner, &traits);
    return traits;
}
