/* Which blocks and CPU samples count: the options that every view of a trace shares. */
#ifndef TOOLS_ANALYSIS_FILTER_H
#define TOOLS_ANALYSIS_FILTER_H

#include "tools/commands/cli/command.h"

#include <memgc/trace.h>

/* For a command's `shared_options`. */
extern const struct cli_option filter_options[];

struct filter;

/* One that lets everything through. */
struct filter *filter_create(void);
void filter_destroy(struct filter *filter);

/* Takes the option that has just been read, which must be one of filter_options. */
void filter_parse_option(struct filter *filter, const struct cli_args *args);
/* Whether any option was given. */
bool filter_is_active(const struct filter *filter);
/* Exits if an option was given that no CPU sample can pass, such as --type. */
void filter_expect_cpu_options(const struct filter *filter);
/* Exits if an option was given that can judge a block only once it has ended. */
void filter_refuse_lifetimes(const struct filter *filter);

/* The rest is for the analysis. Times are since the trace began. */

enum { FILTER_FOCUS = 1, FILTER_IGNORE = 2, FILTER_HIDE = 4 };

/* Which of those three a frame matches. */
unsigned filter_match_frame(const struct filter *filter, const char *function);
bool filter_looks_at_frames(const struct filter *filter);
/* `matches` is the union over a stack's frames. */
bool filter_admits_stack(const struct filter *filter, unsigned matches);

/* False if an option was given that applies only to blocks. */
bool filter_admits_cpu_samples(const struct filter *filter);
bool filter_admits_time(const struct filter *filter, uint64_t time_us);
bool filter_admits_thread(const struct filter *filter, uint64_t id, const char *name);
/* By size, heap, type and labels. */
bool filter_admits_block(const struct filter *filter, const struct memgc_trace_allocation *block,
                         unsigned word_bytes);
/* `end_us` is the end of the trace for a block that never died. */
bool filter_admits_life(const struct filter *filter, uint64_t born_us, uint64_t end_us, bool died);

#endif
