#include "tools/analysis/filter.h"

#include "tools/support/memory.h"
#include "tools/support/message.h"
#include "tools/support/units.h"

#include <regex.h>
#include <string.h>

enum {
    OPTION_FROM = OPTION_SHARED,
    OPTION_TO,
    OPTION_FOCUS,
    OPTION_IGNORE,
    OPTION_HIDE,
    OPTION_THREAD,
    /* The rest apply only to blocks. */
    OPTION_LIVE_AT,
    OPTION_MIN_LIFETIME,
    OPTION_MAX_LIFETIME,
    OPTION_MIN_BLOCK,
    OPTION_MAX_BLOCK,
    OPTION_HEAP,
    OPTION_TYPE,
    OPTION_LABEL,
};

const struct cli_option filter_options[] = {
    {"from", OPTION_FROM, "TIME", "only blocks allocated, or CPU samples taken, from this time"},
    {"to", OPTION_TO, "TIME", "only those up to this time"},
    {"live-at", OPTION_LIVE_AT, "TIME", "only blocks that were live at this time"},
    {"min-lifetime", OPTION_MIN_LIFETIME, "TIME", "only blocks that lived at least this long"},
    {"max-lifetime", OPTION_MAX_LIFETIME, "TIME", "only blocks that died within this long"},
    {"min-block", OPTION_MIN_BLOCK, "SIZE", "only blocks at least this large"},
    {"max-block", OPTION_MAX_BLOCK, "SIZE", "only blocks at most this large"},
    {"heap", OPTION_HEAP, "minor|major|external",
     "only blocks allocated there; malloc is external"},
    {"focus", OPTION_FOCUS, "PATTERN", "only stacks that have a matching function"},
    {"ignore", OPTION_IGNORE, "PATTERN", "leave out stacks that have a matching function"},
    {"hide", OPTION_HIDE, "PATTERN", "take matching functions out, and charge their callers"},
    {"type", OPTION_TYPE, "PATTERN", "only blocks of a matching type"},
    {"thread", OPTION_THREAD, "THREAD", "only the thread with this id, or a matching name"},
    {"label", OPTION_LABEL, "KEY[=VALUE]", "only blocks with this label"},
    {0},
};

/* A name matches if it holds the text as it was typed, or matches it as a regular expression.
 * Names such as `operator[]` and `List.map.(fun)` can then be pasted from a report. */
struct pattern {
    const char *text;
    bool is_regex;
    regex_t regex;
    struct pattern *next;
};

struct range {
    uint64_t least;
    uint64_t most;
};

/* Repeats of one option are alternatives, except that labels with different keys must all match. */
struct filter {
    bool active;
    const char *block_option;    /* the name of one that applies only to blocks */
    const char *lifetime_option; /* likewise, to blocks that have ended */
    struct range time_us;
    struct range lifetime_us;
    struct range block_bytes;
    struct range live_us; /* empty unless --live-at was given */
    unsigned heaps;       /* a bit for each; 0 for all */
    struct pattern *focus;
    struct pattern *ignore;
    struct pattern *hide;
    struct pattern *types;
    struct pattern *threads;
    struct pattern *labels;
};

struct filter *filter_create(void)
{
    struct filter *filter = must_alloc(1, sizeof *filter);
    filter->time_us.most = filter->lifetime_us.most = filter->block_bytes.most = UINT64_MAX;
    filter->live_us.least = UINT64_MAX;
    return filter;
}

static void free_patterns(struct pattern *pattern)
{
    while (pattern) {
        struct pattern *next = pattern->next;
        if (pattern->is_regex)
            regfree(&pattern->regex);
        free(pattern);
        pattern = next;
    }
}

void filter_destroy(struct filter *filter)
{
    if (!filter)
        return;
    free_patterns(filter->focus);
    free_patterns(filter->ignore);
    free_patterns(filter->hide);
    free_patterns(filter->types);
    free_patterns(filter->threads);
    free_patterns(filter->labels);
    free(filter);
}

static void add_pattern(struct pattern **list, const struct cli_args *args)
{
    if (args->value[0] == '\0')
        cli_usage_error("--%s needs a value that is not empty", args->option->name);
    struct pattern *pattern = must_alloc(1, sizeof *pattern);
    pattern->text = args->value;
    pattern->is_regex = regcomp(&pattern->regex, args->value, REG_EXTENDED | REG_NOSUB) == 0;
    pattern->next = *list;
    *list = pattern;
}

static void set_bound(struct range *range, bool is_least, uint64_t value, const char *names)
{
    *(is_least ? &range->least : &range->most) = value;
    if (range->least > range->most)
        cli_usage_error("%s leave nothing between them", names);
}

static void add_live_time(struct range *live_us, uint64_t time_us)
{
    if (time_us < live_us->least)
        live_us->least = time_us;
    if (time_us > live_us->most)
        live_us->most = time_us;
}

void filter_parse_option(struct filter *filter, const struct cli_args *args)
{
    int key = args->option->key;
    filter->active = true;
    if (key > OPTION_THREAD)
        filter->block_option = args->option->name;
    if (key >= OPTION_LIVE_AT && key <= OPTION_MAX_LIFETIME)
        filter->lifetime_option = args->option->name;
    switch (key) {
    case OPTION_FROM:
    case OPTION_TO:
        set_bound(&filter->time_us, key == OPTION_FROM, cli_duration_ns(args) / 1000,
                  "--from and --to");
        break;
    case OPTION_LIVE_AT:
        add_live_time(&filter->live_us, cli_duration_ns(args) / 1000);
        break;
    case OPTION_MIN_LIFETIME:
    case OPTION_MAX_LIFETIME:
        set_bound(&filter->lifetime_us, key == OPTION_MIN_LIFETIME, cli_duration_ns(args) / 1000,
                  "--min-lifetime and --max-lifetime");
        break;
    case OPTION_MIN_BLOCK:
    case OPTION_MAX_BLOCK:
        set_bound(&filter->block_bytes, key == OPTION_MIN_BLOCK, cli_size(args),
                  "--min-block and --max-block");
        break;
    case OPTION_HEAP:
        filter->heaps |= 1U << args->choice;
        break;
    case OPTION_FOCUS:
        add_pattern(&filter->focus, args);
        break;
    case OPTION_IGNORE:
        add_pattern(&filter->ignore, args);
        break;
    case OPTION_HIDE:
        add_pattern(&filter->hide, args);
        break;
    case OPTION_TYPE:
        add_pattern(&filter->types, args);
        break;
    case OPTION_THREAD:
        add_pattern(&filter->threads, args);
        break;
    default:
        add_pattern(&filter->labels, args);
    }
}

bool filter_is_active(const struct filter *filter)
{
    return filter->active;
}

void filter_expect_cpu_options(const struct filter *filter)
{
    if (filter->block_option)
        cli_usage_error("--%s applies to blocks, not to CPU samples", filter->block_option);
}

void filter_refuse_lifetimes(const struct filter *filter)
{
    if (filter->lifetime_option)
        cli_usage_error("--%s needs the whole life of a block, so it does not apply here",
                        filter->lifetime_option);
}

static bool pattern_matches(const struct pattern *pattern, const char *name)
{
    return strstr(name, pattern->text) ||
           (pattern->is_regex && regexec(&pattern->regex, name, 0, NULL, 0) == 0);
}

static bool any_matches(const struct pattern *pattern, const char *name)
{
    while (pattern && !pattern_matches(pattern, name))
        pattern = pattern->next;
    return pattern != NULL;
}

static bool holds(struct range range, uint64_t value)
{
    return value >= range.least && value <= range.most;
}

unsigned filter_match_frame(const struct filter *filter, const char *function)
{
    return (any_matches(filter->focus, function) ? FILTER_FOCUS : 0) |
           (any_matches(filter->ignore, function) ? FILTER_IGNORE : 0) |
           (any_matches(filter->hide, function) ? FILTER_HIDE : 0);
}

bool filter_looks_at_frames(const struct filter *filter)
{
    return filter->focus || filter->ignore || filter->hide;
}

bool filter_admits_stack(const struct filter *filter, unsigned matches)
{
    return !(matches & FILTER_IGNORE) && (!filter->focus || (matches & FILTER_FOCUS));
}

bool filter_admits_cpu_samples(const struct filter *filter)
{
    return !filter->block_option;
}

bool filter_admits_time(const struct filter *filter, uint64_t time_us)
{
    return holds(filter->time_us, time_us);
}

bool filter_admits_thread(const struct filter *filter, uint64_t id, const char *name)
{
    for (const struct pattern *pattern = filter->threads; pattern; pattern = pattern->next) {
        uint64_t number;
        if (parse_count(pattern->text, &number) ? number == id
                                                : name && pattern_matches(pattern, name))
            return true;
    }
    return !filter->threads;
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
        for (const struct pattern *other = filter->labels; other; other = other->next) {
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
    if (!holds(filter->block_bytes, block->words * word_bytes) ||
        (filter->heaps && !(filter->heaps & 1U << block->heap)) ||
        (filter->types && !(block->type && any_matches(filter->types, block->type))))
        return false;
    for (const struct pattern *label = filter->labels; label; label = label->next)
        if (!has_label(filter, block, label->text))
            return false;
    return true;
}

bool filter_admits_life(const struct filter *filter, uint64_t born_us, uint64_t end_us, bool died)
{
    const struct range live = filter->live_us;
    if (live.least <= live.most && (born_us > live.least || (died && end_us <= live.most)))
        return false;
    /* A survivor's lifetime is known only to be at least what has been seen. */
    return holds(filter->lifetime_us, end_us - born_us) &&
           (died || filter->lifetime_us.most == UINT64_MAX);
}
