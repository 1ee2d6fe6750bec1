/* What the page can tell blocks apart by, besides their stacks and their times. */
#ifndef TOOLS_FORMATS_TAGGING_H
#define TOOLS_FORMATS_TAGGING_H

#include "tools/analysis/analysis.h"

enum tag_kind { TAG_PROCESS, TAG_THREAD, TAG_TYPE, TAG_LABEL, TAG_KINDS };

/* Something that the reader can narrow the page to. Members that its kind lacks are zero. */
struct tag {
    enum tag_kind kind;
    uint64_t pid, id;
    const char *name; /* of a label, its key */
    const char *value;
};

enum { MOST_TAGS_OF_ROW = TAG_LABEL + MEMGC_TRACE_MAX_LABELS };

struct origin {
    frame_id innermost;
    uint32_t tag_count;
    uint32_t tags[MOST_TAGS_OF_ROW];
};

/* A zeroed struct is an empty one. */
struct tagging {
    struct tag *tags; /* the heaviest first */
    size_t tag_count;
    size_t tags_left_out;
    struct interner origins; /* each is a struct origin, up to its last tag */
    uint32_t *by_row;
};

/* Keeps the `limit` heaviest tags of each kind, and adds the innermost frames to `stacks`. */
void tagging_make(struct tagging *tagging, const struct analysis *analysis, struct stacks *stacks,
                  size_t limit);
void tagging_free(struct tagging *tagging);

static inline const struct origin *tagging_origin(const struct tagging *tagging, uint32_t number)
{
    return (const struct origin *)interned_key(&tagging->origins, number);
}

#endif
