/* The lines of a report that say how the processes ended, and what is missing from the figures. */
#include "tools/commands/report/sections.h"
#include "tools/support/memory.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

/* Of the processes that were killed or that failed, so many get a line of their own. */
enum { MAX_NAMED = 5 };

static struct human describe(const struct ending *ending)
{
    struct human human;
    const char *name = ending->number < NSIG ? sigabbrev_np((int)ending->number) : NULL;
    if (ending->kind == ENDING_EXEC)
        snprintf(human.text, sizeof human.text, "executed a program");
    else if (ending->kind != ENDING_SIGNAL)
        snprintf(human.text, sizeof human.text, "exited with status %u", (unsigned)ending->number);
    else if (name)
        snprintf(human.text, sizeof human.text, "killed by SIG%s", name);
    else
        snprintf(human.text, sizeof human.text, "killed by signal %u", (unsigned)ending->number);
    return human;
}

static void print_counts(const struct fates *fates)
{
    static const char *const phrases[ENDING_KINDS] = {
        [ENDING_SIGNAL] = "by a signal",
        [ENDING_FAILURE] = "with a failure",
        [ENDING_SUCCESS] = "with status 0",
        [ENDING_UNKNOWN] = "not yet, or the trace does not say how",
    };
    char line[256] = "";
    int length = 0;
    for (int kind = 0; kind < ENDING_KINDS; kind++)
        if (phrases[kind] && fates->counts[kind] > 0)
            length += sprintf(line + length, "%s%zu %s", length ? ", " : "", fates->counts[kind],
                              phrases[kind]);
    if (length > 0)
        view_field("Ended", "%s", line);
}

void endings_print(const struct fates *fates)
{
    if (fates->counts[ENDING_UNKNOWN] == fates->count)
        return;
    if (fates->count == 1) {
        view_field("Ended", "%s", describe(fates->endings).text);
        return;
    }
    print_counts(fates);
    size_t named = 0;
    for (enum ending_kind kind = ENDING_SIGNAL; kind <= ENDING_FAILURE; kind++)
        for (const struct ending *each = fates->endings; each < fates->endings + fates->count;
             each++)
            if (each->kind == kind && named++ < MAX_NAMED)
                view_field("", "%s (process %" PRIu64 "): %s", each->executable, each->pid,
                           describe(each).text);
}

bool missing_print(const struct summary *summary)
{
    const struct fates *fates = &summary->fates;
    const struct {
        uint64_t count;
        const char *one, *many;
    } losses[] = {
        {fates->unrecorded_processes, "process was not recorded", "processes were not recorded"},
        {fates->removed_traces, "trace was removed by --max-size",
         "traces were removed by --max-size"},
        {fates->empty_files, "file is empty: its process was not recorded",
         "files are empty: their processes were not recorded"},
        {summary->incomplete_files, "trace is unfinished, cut short or damaged",
         "traces are unfinished, cut short or damaged"},
    };
    bool any = false;
    for (size_t i = 0; i < LENGTH_OF(losses); i++) {
        if (losses[i].count > 0)
            view_field(any ? "" : "Missing", "%" PRIu64 " %s", losses[i].count,
                       losses[i].count == 1 ? losses[i].one : losses[i].many);
        any |= losses[i].count > 0;
    }
    if (summary->note_count > 0)
        view_field("Warnings", "%zu, on standard error", summary->note_count);
    return any || summary->note_count > 0;
}

void fates_add_json(json_t *object, const struct fates *fates)
{
    json_t *endings = json_array();
    for (const struct ending *each = fates->endings; each < fates->endings + fates->count; each++)
        if (each->kind < ENDING_EXEC)
            json_array_append_new(endings,
                                  json_pack("{sIsosI}", "pid", (json_int_t)each->pid, "executable",
                                            json_text(each->executable),
                                            each->kind == ENDING_SIGNAL ? "signal" : "status",
                                            (json_int_t)each->number));
    json_object_set_new(object, "endings", endings);
    json_object_set_new(object, "unrecorded_processes",
                        json_rounded((double)(fates->unrecorded_processes + fates->empty_files)));
    if (fates->attached_files > 0)
        json_object_set_new(object, "attached_files", json_rounded((double)fates->attached_files));
    json_object_set_new(object, "removed_traces", json_rounded((double)fates->removed_traces));
}
