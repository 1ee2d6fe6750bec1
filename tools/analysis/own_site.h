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
#include "tools/languages/installed.h"

/* How many unnamed frames in a row are charged to the function above them. A function that is
 * further out says too little about what they do. */
enum { MOST_UNNAMED_SKIPPED = 4 };

struct frame_traits {
    const char *hint;   /* interned; NULL for a frame that is not worth naming */
    const char *module; /* interned; NULL if the trace does not say */
    enum frame_role role;
    enum frame_role inner_role; /* what `role` would be if installed libraries were the user's */
    enum origin origin;
    bool is_main; /* everything is below it, so it says nothing of unnamed frames */
    bool is_interpreted;
    bool is_claimed;            /* the filter says that it is the user's */
    bool is_in_claimed_package; /* of such native code, only the way in is a site */
    bool has_source;
};

/* What has been passed over since the last site. It begins zeroed. */
struct skipped_frames {
    const char *via;             /* the first hint */
    const char *module_of_lines; /* the site's module, if the site has debug information */
    uint8_t unnamed_left;        /* how many more unnamed frames may be passed over */
    bool in_wrapper;
    bool in_claimed_package;
    bool in_plug_in;     /* the site is a plug-in's, so its host works for it */
    bool in_interpreter; /* native code below here works for an interpreted line; never reset */
};

/* By frame_role() and installed_origin(), unless the filter overrules them. An allocator's
 * entry point has no hint. The caller sets `module`. */
struct frame_traits own_site_classify(const struct filter *filter, struct stacks *stacks,
                                      const struct frame_names *frame,
                                      const struct installation *process, bool is_allocator);

/* Code without debug information, in a module whose other code has it, is from a static library. */
static inline bool own_site_may_be_static_library(const struct frame_traits *frame)
{
    return frame->module && !frame->has_source && !frame->is_claimed && !frame->is_main;
}

/* Whether a frame is a site whatever called it. */
static inline bool own_site_is_certain(const struct frame_traits *frame)
{
    return frame->role == ROLE_OWN && frame->origin != ORIGIN_HOST &&
           !own_site_may_be_static_library(frame);
}

/* What a library calls is a callback, and not the inside of a wrapper or of a host's function. */
static inline void own_site_enter_library(struct skipped_frames *skipped)
{
    skipped->unnamed_left = 0;
    skipped->in_wrapper = false;
    skipped->in_plug_in = false;
}

/* Whether a frame is passed over, given what called it. */
static inline bool own_site_skips(struct skipped_frames *skipped, const struct frame_traits *frame,
                                  enum frame_role role)
{
    if (frame->is_claimed || (frame->is_in_claimed_package && !skipped->in_claimed_package))
        return false;
    if (skipped->in_interpreter && !frame->is_interpreted)
        return true;
    if (skipped->in_plug_in && frame->origin == ORIGIN_HOST && role != ROLE_LIBRARY)
        return true;
    switch (role) {
    case ROLE_LIBRARY:
        own_site_enter_library(skipped);
        return true;
    case ROLE_WRAPPER:
        skipped->unnamed_left = MOST_UNNAMED_SKIPPED;
        skipped->in_wrapper = true;
        return true;
    case ROLE_UNNAMED:
        if (skipped->unnamed_left == 0)
            return false;
        skipped->unnamed_left--;
        return true;
    default:
        return (role == ROLE_HELPER && skipped->in_wrapper) ||
               (own_site_may_be_static_library(frame) && frame->module == skipped->module_of_lines);
    }
}

/* Takes the next frame inwards, in one of its roles, and returns whether it is the site so far. */
static inline bool own_site_advance(struct skipped_frames *skipped,
                                    const struct frame_traits *frame, enum frame_role role)
{
    skipped->in_interpreter |= frame->is_interpreted;
    if (own_site_skips(skipped, frame, role)) {
        skipped->via = skipped->via ? skipped->via : frame->hint;
        return false;
    }
    bool is_specific = role != ROLE_UNNAMED && !frame->is_main;
    *skipped = (struct skipped_frames){.module_of_lines = frame->has_source ? frame->module : NULL,
                                       .unnamed_left = is_specific ? MOST_UNNAMED_SKIPPED : 0,
                                       .in_claimed_package = frame->is_in_claimed_package,
                                       .in_plug_in = frame->origin == ORIGIN_PLUG_IN,
                                       .in_interpreter = skipped->in_interpreter};
    return true;
}

#endif
