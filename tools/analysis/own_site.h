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

/* How many unnamed frames in a row are charged to the function above them. A function that is
 * further out says too little about what they do. */
enum { MOST_UNNAMED_SKIPPED = 4 };

struct frame_traits {
    const char *hint; /* interned; NULL for the user's own frame, or one not worth naming */
    enum frame_role role;
    bool is_main; /* everything is below it, so it says nothing of unnamed frames */
    bool is_interpreted;
    bool is_claimed; /* the filter says that it is the user's */
};

/* What has been passed over since the last site. It begins zeroed. */
struct skipped_frames {
    const char *via;      /* the first hint */
    uint8_t unnamed_left; /* how many more unnamed frames may be passed over */
    bool in_wrapper;
    bool in_interpreter; /* native code below here works for an interpreted line; never reset */
};

/* By frame_role(), unless the filter overrules it. An allocator's entry point has no hint. */
struct frame_traits own_site_classify(const struct filter *filter, struct stacks *stacks,
                                      const struct frame_names *frame, bool is_allocator);

/* Takes the next frame inwards, and returns whether it is the site so far. */
static inline bool own_site_advance(struct skipped_frames *skipped,
                                    const struct frame_traits *frame)
{
    if (skipped->in_interpreter && !frame->is_interpreted && !frame->is_claimed) {
        skipped->via = skipped->via ? skipped->via : frame->hint;
        return false;
    }
    skipped->in_interpreter |= frame->is_interpreted;
    if (frame->role == ROLE_WRAPPER) {
        skipped->unnamed_left = MOST_UNNAMED_SKIPPED;
        skipped->in_wrapper = true;
    } else if (frame->role == ROLE_UNNAMED && skipped->unnamed_left > 0) {
        skipped->unnamed_left--;
    } else if (frame->role != ROLE_LIBRARY &&
               !(frame->role == ROLE_HELPER && skipped->in_wrapper)) {
        bool is_specific = frame->role != ROLE_UNNAMED && !frame->is_main;
        *skipped = (struct skipped_frames){.unnamed_left = is_specific ? MOST_UNNAMED_SKIPPED : 0,
                                           .in_interpreter = skipped->in_interpreter};
        return true;
    }
    if (!skipped->via)
        skipped->via = frame->hint;
    return false;
}

#endif
