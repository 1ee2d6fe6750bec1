/* Sorts an analysis's rows into the groups that a view lists: sites, types, threads and so on. */
#ifndef TOOLS_ANALYSIS_GROUPS_H
#define TOOLS_ANALYSIS_GROUPS_H

#include "tools/analysis/analysis.h"

#include <string.h>

enum grouping {
    GROUP_LINE,
    GROUP_FUNCTION,
    GROUP_FILE,
    GROUP_TYPE,
    GROUP_LABEL,
    GROUP_THREAD,
    GROUP_PROCESS
};

enum order { ORDER_BYTES, ORDER_OBJECTS };

typedef uint32_t group_id;

struct group {
    enum grouping grouping;
    struct frame frame; /* of the first that fell in it, as is `row` */
    frame_id frame_id;
    uint32_t row;
    struct hint hint;                     /* of a group of several lines; set by groups_add_up() */
    struct weight weights[MEASURE_COUNT]; /* set by groups_add_up() */
};

/* Set the members above the gap, and zero the rest. Groups are made as they are first met, so
 * observers can use them while the analysis reads. */
struct groups {
    const struct analysis *analysis;
    enum grouping grouping;
    const char *label_key; /* for GROUP_LABEL: the one key that matters; NULL for all */
    enum order order;      /* of groups_rank() and of call trees */
    enum hint_kind hint_kind;

    struct group *items;
    size_t count;

    size_t capacity;
    struct interner keys;
    uint32_t *by_row; /* each group plus one; 0 until it is known */
    size_t row_capacity;
    uint32_t *by_frame; /* likewise */
    size_t frame_capacity;
};

void groups_free(struct groups *groups);

static inline bool grouping_is_by_frame(enum grouping grouping)
{
    return grouping <= GROUP_FILE;
}

group_id groups_of_row(struct groups *groups, uint32_t row);
/* By line, unless the grouping is another by frame. */
group_id groups_of_frame(struct groups *groups, frame_id id);

/* Sets each group's weights from the rows as they now stand. */
void groups_add_up(struct groups *groups);
/* What was passed over to reach a site or a function, or NULL. */
const char *groups_via(const struct groups *groups, group_id id);
/* Whether there is a key to group by, and no row has it. */
bool groups_lack_label_key(const struct groups *groups);

static inline bool groups_use_label(const struct groups *groups,
                                    const struct memgc_trace_label *label)
{
    return !groups->label_key || strcmp(label->key, groups->label_key) == 0;
}

/* A group and its weight, in some list of a view's own. */
struct ranked {
    group_id group;
    struct weight weight;
};

static inline double order_amount(enum order order, const struct weight *weight)
{
    return order == ORDER_OBJECTS ? weight->objects : weight->bytes;
}

/* The most bytes or objects first. Ties go by the groups' ids. */
void ranked_sort(struct ranked *list, size_t count, enum order order);
/* A new, sorted list of the groups that have any samples. */
struct ranked *groups_rank(const struct groups *groups, enum measure measure, size_t *count);
/* The same, for CPU time outside the collector. */
struct ranked *groups_rank_program_cpu(const struct groups *groups, size_t *count);

#endif
