/* Reads traces for a view, and tells the user what the analysis found wrong with them. */
#include "tools/commands/view/view.h"

#include <inttypes.h>
#include <string.h>

static void show_problem(void *context, bool is_error, const char *message)
{
    (void)context;
    (is_error ? cli_error : cli_warning)("%s", message);
}

static void show_progress(void *context, const char *name, double bytes, double size)
{
    (void)context;
    if (!name)
        cli_progress_end();
    else if (bytes <= size)
        cli_progress("read %.0f%% of %s", 100 * bytes / size, basename(name));
    else
        cli_progress("read %s of %s", human_bytes(bytes).text, basename(name));
}

const struct trace_listener view_listener = {.problem = show_problem, .progress = show_progress};

void view_warn_of_losses(const struct summary *summary)
{
    for (size_t i = 0; i < summary->note_count; i++)
        cli_warning("%s", summary->notes[i]);
    if (summary->endings.unrecorded_processes > 0)
        cli_warning("processes that were not recorded: %" PRIu64,
                    summary->endings.unrecorded_processes);
    if (summary->endings.removed_traces > 0)
        cli_warning("traces that --max-size removed: %" PRIu64, summary->endings.removed_traces);
    if (summary->drops.samples > 0)
        cli_warning("the recorder dropped %" PRIu64 " allocation samples, so sizes are too low",
                    summary->drops.samples);
    if (summary->drops.cpu_samples > 0)
        cli_warning("the recorder dropped %" PRIu64 " CPU samples", summary->drops.cpu_samples);
    if (summary->drops.other_events > 0)
        cli_warning("the recorder dropped %" PRIu64 " other events", summary->drops.other_events);
}

enum trace_outcome view_read(struct analysis *analysis, char *const *operands, int count)
{
    struct trace_list list = {0};
    trace_list_add(&list, operands, count, &view_listener);
    analysis->summary.endings.empty_files = list.empty_files;
    enum trace_outcome outcome =
        analysis_read(analysis, list.paths, (int)list.count, &view_listener);
    trace_list_free(&list);
    view_warn_of_losses(&analysis->summary);
    return outcome;
}

int view_each_trace(char *operand, view_shower *show, void *context)
{
    struct trace_list list = {0};
    trace_list_add_alone(&list, operand, &view_listener);
    int status = EXIT_SUCCESS;
    for (size_t i = 0; i < list.count; i++)
        if (show(context, list.paths[i], list.count > 1) != TRACE_READ)
            status = EXIT_FAILURE;
    trace_list_free(&list);
    return status;
}

int view_exit_status(enum trace_outcome outcome)
{
    return outcome == TRACE_READ ? EXIT_SUCCESS : EXIT_FAILURE;
}
