/* Picks a stack's own site: the innermost frame that the user can change.
 *
 * A stack is read from its outermost frame, because consecutive stacks share their outer parts.
 * A frame of the user's own makes all that came before it irrelevant.
 */
#ifndef TOOLS_ANALYSIS_OWN_SITE_H
#define TOOLS_ANALYSIS_OWN_SITE_H

#include "tools/analysis/filter.h"
#include "tools/analysis/stacks.h"
#include "tools/languages/frame_role.h"

/* How many unnamed frames in a row are charged to the function above them. A name that is further
 * off says too little of what they do. */
enum { UNNAMED_REACH = 4 };

struct verdict {
    const char
        *hint; /* interned; NULL for a frame that is always the user's, or not worth naming */
    enum frame_role role;
    bool is_main; /* everything is below it, so it says nothing of unnamed frames */
    bool is_interpreted;
    bool is_claimed; /* the filter says that it is the user's */
};

/* What has been passed over since the last site. It begins zeroed. */
struct passage {
    const char *via; /* the first hint */
    uint8_t reach;   /* how many more unnamed frames may be passed over */
    bool in_wrapper;
    bool in_interpreter; /* native code below here works for an interpreted line; never reset */
};

/* By frame_role(), unless the filter overrules it. An allocator's entry point has no hint. */
struct verdict own_site_judge(const struct filter *filter, struct stacks *stacks,
                              const struct frame_names *frame, bool is_allocator);

/* Takes the next frame inwards, and returns whether it is the site so far. */
static inline bool own_site_advance(struct passage *passage, const struct verdict *frame)
{
    if (passage->in_interpreter && !frame->is_interpreted && !frame->is_claimed) {
        passage->via = passage->via ? passage->via : frame->hint;
        return false;
    }
    passage->in_interpreter |= frame->is_interpreted;
    if (frame->role == ROLE_WRAPPER) {
        passage->reach = UNNAMED_REACH;
        passage->in_wrapper = true;
    } else if (frame->role == ROLE_UNNAMED && passage->reach > 0) {
        passage->reach--;
    } else if (frame->role != ROLE_LIBRARY &&
               !(frame->role == ROLE_HELPER && passage->in_wrapper)) {
        bool tells = frame->role != ROLE_UNNAMED && !frame->is_main;
        *passage = (struct passage){.reach = tells ? UNNAMED_REACH : 0,
                                    .in_interpreter = passage->in_interpreter};
        return true;
    }
    if (!passage->via)
        passage->via = frame->hint;
    return false;
}

#endif
