#include "tools/analysis/filter.h"

#include "tools/analysis/pattern.h"
#include "tools/support/memory.h"
#include "tools/support/units.h"

#include <stdlib.h>
#include <string.h>

struct filter *filter_create(void)
{
    struct filter *filter = must_alloc(1, sizeof *filter);
    filter->time_us.most = filter->lifetime_us.most = filter->block_bytes.most = UINT64_MAX;
    filter->live_us.least = UINT64_MAX;
    return filter;
}

void filter_destroy(struct filter *filter)
{
    for (int kind = 0; filter && kind < PATTERN_KINDS; kind++)
        patterns_free(filter->patterns[kind]);
    free(filter);
}

void filter_add_pattern(struct filter *filter, enum pattern_kind kind, const char *text)
{
    patterns_add(&filter->patterns[kind], text);
}

static bool holds(struct bounds range, uint64_t value)
{
    return value >= range.least && value <= range.most;
}

static bool picks(const struct pattern *list, const struct frame_names *frame)
{
    return patterns_match_frame(list, frame) || patterns_name_package(list, frame);
}

unsigned filter_match_frame(const struct filter *filter, const struct frame_names *frame)
{
    return (picks(filter->patterns[PATTERN_FOCUS], frame) ? FILTER_FOCUS : 0) |
           (picks(filter->patterns[PATTERN_IGNORE], frame) ? FILTER_IGNORE : 0) |
           (picks(filter->patterns[PATTERN_HIDE], frame) ? FILTER_HIDE : 0);
}

bool filter_looks_at_frames(const struct filter *filter)
{
    return filter->patterns[PATTERN_FOCUS] || filter->patterns[PATTERN_IGNORE] ||
           filter->patterns[PATTERN_HIDE];
}

bool filter_admits_stack(const struct filter *filter, unsigned matches)
{
    return !(matches & FILTER_IGNORE) &&
           (!filter->patterns[PATTERN_FOCUS] || (matches & FILTER_FOCUS));
}

bool filter_admits_process(const struct filter *filter, uint64_t pid)
{
    for (const struct pattern *pattern = filter->patterns[PATTERN_PROCESS]; pattern;
         pattern = pattern->next) {
        uint64_t number;
        if (parse_count(pattern->text, &number) && number == pid)
            return true;
    }
    return !filter->patterns[PATTERN_PROCESS];
}

bool filter_admits_time(const struct filter *filter, uint64_t time_us)
{
    return holds(filter->time_us, time_us);
}

bool filter_admits_thread(const struct filter *filter, uint64_t id, const char *name)
{
    for (const struct pattern *pattern = filter->patterns[PATTERN_THREAD]; pattern;
         pattern = pattern->next) {
        uint64_t number;
        if (parse_count(pattern->text, &number) ? number == id
                                                : name && pattern_matches(pattern, name))
            return true;
    }
    return !filter->patterns[PATTERN_THREAD];
}

/* Whether the block has the key of `wanted`, with a value that any --label for that key allows. */
static bool has_label(const struct filter *filter, const struct memgc_trace_allocation *block,
                      const char *wanted)
{
    size_t length = strcspn(wanted, "=");
    for (size_t i = 0; i < block->label_count; i++) {
        const struct memgc_trace_label *label = &block->labels[i];
        if (strncmp(label->key, wanted, length) != 0 || label->key[length] != '\0')
            continue;
        for (const struct pattern *other = filter->patterns[PATTERN_LABEL]; other;
             other = other->next) {
            if (strncmp(other->text, wanted, length) != 0)
                continue;
            const char *rest = other->text + length;
            if (*rest == '\0' || (*rest == '=' && strcmp(rest + 1, label->value) == 0))
                return true;
        }
    }
    return false;
}

bool filter_admits_block(const struct filter *filter, const struct memgc_trace_allocation *block,
                         unsigned word_bytes)
{
    const struct pattern *types = filter->patterns[PATTERN_TYPE];
    if (!holds(filter->block_bytes, block->words * word_bytes) ||
        (filter->heaps && !(filter->heaps & 1U << block->heap)) ||
        (types && !(block->type && patterns_match(types, block->type))))
        return false;
    for (const struct pattern *label = filter->patterns[PATTERN_LABEL]; label; label = label->next)
        if (!has_label(filter, block, label->text))
            return false;
    return true;
}

bool filter_admits_life(const struct filter *filter, uint64_t born_us, uint64_t end_us, bool died)
{
    const struct bounds live = filter->live_us;
    if (live.least <= live.most && (born_us > live.least || (died && end_us <= live.most)))
        return false;
    /* A survivor's lifetime is known only to be at least what has been seen. */
    return holds(filter->lifetime_us, end_us - born_us) &&
           (died || filter->lifetime_us.most == UINT64_MAX);
}
