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

static void print_counts(const struct endings *endings)
{
    static const char *const phrases[ENDING_KINDS] = {
        [ENDING_SIGNAL] = "by a signal",
        [ENDING_FAILURE] = "with a failure",
        [ENDING_SUCCESS] = "with status 0",
        [ENDING_UNKNOWN] = "still running or with an unknown status",
    };
    char line[256] = "";
    int length = 0;
    for (int kind = 0; kind < ENDING_KINDS; kind++)
        if (phrases[kind] && endings->counts[kind] > 0)
            length += sprintf(line + length, "%s%zu %s", length ? ", " : "", endings->counts[kind],
                              phrases[kind]);
    if (length > 0)
        view_field("Ended", "%s", line);
}

void endings_print(const struct endings *endings)
{
    if (endings->counts[ENDING_UNKNOWN] == endings->count)
        return;
    if (endings->count == 1) {
        view_field("Ended", "%s", describe(endings->items).text);
        return;
    }
    print_counts(endings);
    size_t named = 0;
    for (enum ending_kind kind = ENDING_SIGNAL; kind <= ENDING_FAILURE; kind++)
        for (const struct ending *each = endings->items; each < endings->items + endings->count;
             each++)
            if (each->kind == kind && named++ < MAX_NAMED)
                view_field("", "%s (process %" PRIu64 "): %s", each->executable, each->pid,
                           describe(each).text);
}

bool missing_print(const struct summary *summary)
{
    const struct endings *endings = &summary->endings;
    const struct {
        uint64_t count;
        const char *one, *many;
    } losses[] = {
        {endings->unrecorded_processes, "process was not recorded", "processes were not recorded"},
        {endings->removed_traces, "trace was removed by --max-size",
         "traces were removed by --max-size"},
        {endings->empty_files, "file is empty: its process was not recorded",
         "files are empty: their processes were not recorded"},
        {summary->incomplete_files - summary->growing_files, "trace is cut short or damaged",
         "traces are cut short or damaged"},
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

void endings_add_json(json_t *object, const struct endings *endings)
{
    json_t *list = json_array();
    for (const struct ending *each = endings->items; each < endings->items + endings->count; each++)
        if (each->kind < ENDING_EXEC)
            json_array_append_new(list, json_pack("{sIsosI}", "pid", (json_int_t)each->pid,
                                                  "executable", json_text(each->executable),
                                                  each->kind == ENDING_SIGNAL ? "signal" : "status",
                                                  (json_int_t)each->number));
    json_object_set_new(object, "endings", list);
    json_object_set_new(
        object, "unrecorded_processes",
        json_rounded((double)(endings->unrecorded_processes + endings->empty_files)));
    json_t *unrecorded = json_array();
    for (size_t i = 0; i < endings->unrecorded_count; i++) {
        const struct unrecorded_process *each = &endings->unrecorded[i];
        json_array_append_new(unrecorded, json_pack("{sIsoso}", "pid", (json_int_t)each->pid,
                                                    "executable", json_text(each->program),
                                                    "reason", json_text(each->reason)));
    }
    json_object_set_new(object, "unrecorded", unrecorded);
    if (endings->attached_files > 0)
        json_object_set_new(object, "attached_files",
                            json_rounded((double)endings->attached_files));
    json_object_set_new(object, "removed_traces", json_rounded((double)endings->removed_traces));
}
