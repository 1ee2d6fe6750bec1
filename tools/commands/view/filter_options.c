/* The options that every view of a trace shares, which make its filter. */
#include "tools/commands/view/view.h"

#include <sys/param.h>

enum {
    /* These three name rows, and leave nothing out. */
    OPTION_SITE = OPTION_SHARED,
    OPTION_LIBRARY,
    OPTION_OWN,
    OPTION_FROM,
    OPTION_TO,
    OPTION_RUNNING,
    OPTION_FOCUS, /* from here to OPTION_LABEL, in the order of enum pattern_kind */
    OPTION_IGNORE,
    OPTION_HIDE,
    OPTION_THREAD,
    OPTION_PROCESS,
    /* The rest apply only to blocks. */
    OPTION_TYPE,
    OPTION_LABEL,
    OPTION_LIVE_AT,
    OPTION_MIN_LIFETIME,
    OPTION_MAX_LIFETIME,
    OPTION_MIN_BLOCK,
    OPTION_MAX_BLOCK,
    OPTION_HEAP,
};

/* clang-format off */
#define SITE_OPTIONS                                                                              \
    {"site", OPTION_SITE, "own|innermost",                                                        \
     "the frame that names a row (default: own, but innermost in pprof and folded stacks)"},    \
    {"library", OPTION_LIBRARY, "PATTERN", "pass over matching functions to find own sites"},     \
    {"own", OPTION_OWN, "PATTERN", "never pass over matching functions"}
/* clang-format on */

const struct cli_option site_options[] = {SITE_OPTIONS, {0}};

const struct cli_option filter_options[] = {
    SITE_OPTIONS,
    {"from", OPTION_FROM, "TIME", "only blocks allocated, or CPU samples taken, from this time"},
    {"to", OPTION_TO, "TIME", "only those up to this time"},
    {"live-at", OPTION_LIVE_AT, "TIME", "only blocks that were live at this time"},
    {"min-lifetime", OPTION_MIN_LIFETIME, "TIME", "only blocks that lived at least this long"},
    {"max-lifetime", OPTION_MAX_LIFETIME, "TIME", "only blocks that died within this long"},
    {"min-block", OPTION_MIN_BLOCK, "SIZE", "only blocks at least this large"},
    {"max-block", OPTION_MAX_BLOCK, "SIZE", "only blocks at most this large"},
    {"heap", OPTION_HEAP, "minor|major|external|mapped",
     "only blocks allocated there; malloc is external, mmap mapped"},
    {"focus", OPTION_FOCUS, "PATTERN", "only stacks with a matching function, folder/ or library"},
    {"ignore", OPTION_IGNORE, "PATTERN", "leave out stacks that have a matching function"},
    {"hide", OPTION_HIDE, "PATTERN", "take matching functions out, and charge their callers"},
    {"type", OPTION_TYPE, "PATTERN", "only blocks of a matching type"},
    {"thread", OPTION_THREAD, "THREAD", "only the thread with this id, or a matching name"},
    {"process", OPTION_PROCESS, "PID", "only the process with this id"},
    {"running", OPTION_RUNNING, NULL, "only processes that had not ended before the run did"},
    {"label", OPTION_LABEL, "KEY[=VALUE]", "only blocks with this label"},
    {0},
};

static void set_bound(struct bounds *range, bool is_least, uint64_t value, const char *names)
{
    *(is_least ? &range->least : &range->most) = value;
    if (range->least > range->most)
        cli_usage_error("%s leave nothing between them", names);
}

static void add_pattern(struct filter *filter, enum pattern_kind kind, const struct cli_args *args)
{
    if (args->value[0] == '\0')
        cli_usage_error("--%s needs a value that is not empty", args->option->name);
    filter_add_pattern(filter, kind, args->value);
}

void filter_default_site(struct filter *filter, enum site_rule rule)
{
    bool adjusted = filter->patterns[PATTERN_LIBRARY] || filter->patterns[PATTERN_OWN];
    if (adjusted && filter->site == SITE_INNERMOST)
        cli_usage_error("--library and --own apply to --site own; --hide applies to any site");
    if (filter->site == SITE_UNCHOSEN)
        filter->site = adjusted ? SITE_OWN : rule;
}

static void choose_heap(struct filter *filter, unsigned choice)
{
    if (choice > MEMGC_TRACE_EXTERNAL)
        filter->mapped = true;
    else
        filter->heaps |= 1U << choice;
    if (filter->mapped && filter->heaps)
        cli_usage_error("--heap mapped goes with no other heap: mappings are not added to blocks");
}

void filter_parse_option(struct filter *filter, const struct cli_args *args)
{
    int key = args->option->key;
    filter->active |= key > OPTION_OWN;
    filter->narrows_heaps |=
        key > OPTION_OWN && key != OPTION_RUNNING && key != OPTION_HIDE && key != OPTION_PROCESS;
    filter->hides_blocks |=
        key > OPTION_OWN && key != OPTION_RUNNING && key != OPTION_PROCESS && key != OPTION_HIDE;
    if (key > OPTION_PROCESS)
        filter->block_option = args->option->name;
    if (key >= OPTION_LIVE_AT && key <= OPTION_MAX_LIFETIME)
        filter->lifetime_option = args->option->name;

    if (key == OPTION_SITE) {
        filter->site = (enum site_rule)(SITE_OWN + args->choice);
    } else if (key == OPTION_LIBRARY || key == OPTION_OWN) {
        add_pattern(filter, key == OPTION_OWN ? PATTERN_OWN : PATTERN_LIBRARY, args);
    } else if (key == OPTION_FROM || key == OPTION_TO) {
        set_bound(&filter->time_us, key == OPTION_FROM, cli_duration_ns(args) / 1000,
                  "--from and --to");
    } else if (key == OPTION_LIVE_AT) {
        uint64_t us = cli_duration_ns(args) / 1000;
        filter->live_us =
            (struct bounds){MIN(filter->live_us.least, us), MAX(filter->live_us.most, us)};
    } else if (key == OPTION_MIN_LIFETIME || key == OPTION_MAX_LIFETIME) {
        set_bound(&filter->lifetime_us, key == OPTION_MIN_LIFETIME, cli_duration_ns(args) / 1000,
                  "--min-lifetime and --max-lifetime");
    } else if (key == OPTION_MIN_BLOCK || key == OPTION_MAX_BLOCK) {
        set_bound(&filter->block_bytes, key == OPTION_MIN_BLOCK, cli_size(args),
                  "--min-block and --max-block");
    } else if (key == OPTION_HEAP) {
        choose_heap(filter, (unsigned)args->choice);
    } else if (key == OPTION_RUNNING) {
        filter->only_running = true;
    } else if (key == OPTION_PROCESS) {
        cli_count(args, 0, UINT64_MAX);
        filter_add_pattern(filter, PATTERN_PROCESS, args->value);
    } else {
        add_pattern(filter, (enum pattern_kind)(key - OPTION_FOCUS), args);
    }
}

void filter_expect_cpu_options(const struct filter *filter)
{
    if (filter->block_option)
        cli_usage_error("--%s applies to blocks, not to CPU samples", filter->block_option);
}
