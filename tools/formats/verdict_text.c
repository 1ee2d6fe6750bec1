#include "tools/formats/verdict_text.h"

#include "tools/support/memory.h"
#include "tools/support/units.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static char *name_unseen_heaps(const struct summary *summary)
{
    if (summary->unseen_heap_count == 0)
        return must_strdup("a heap of the program's own");
    char *text = must_strdup(summary->unseen_heaps[0]);
    for (size_t i = 1; i < summary->unseen_heap_count; i++) {
        char *longer = must_format("%s or %s", text, summary->unseen_heaps[i]);
        free(text);
        text = longer;
    }
    return text;
}

static char *describe_doubt(const struct verdict *verdict, const char *heaps)
{
    static const char *const reasons[] = {
        [DOUBT_SHORT_RUN] = "memory grew, in a run so short that it may all be start-up",
        [DOUBT_SETTLED] = "memory grew and then stopped, as it does in a slow start",
        [DOUBT_MEMORY_FILES] = "memory grew outside RSS, in files that are not mapped",
        [DOUBT_JOB] = "a short job grew at many sites until it ended, as a compiler does",
        [DOUBT_SITES] = "some sites grew, and may or may not leak",
        [DOUBT_LIVE_BLOCKS] = "live blocks grew, but at no one site all through the run",
        [DOUBT_ENDED_PROCESS] = "memory grew in a process that was only a part of the run",
        [DOUBT_REPLACED] = "some sites grew as others shrank, and may go on when those are empty",
        [DOUBT_UNRECORDED] = "some processes of the run have no trace",
        [DOUBT_FEW_SAMPLES] = "the program allocated too little while it was recorded",
        [DOUBT_FILTERS] = "the filters leave out too much of the run",
    };
    const struct endings *endings = &verdict->summary->endings;
    if (verdict->doubt == DOUBT_UNRECORDED && endings->unrecorded_count > 0 &&
        *endings->unrecorded->program)
        return must_format("cannot tell: a process of %s was not recorded%s",
                           endings->unrecorded->program,
                           endings_missing_processes(endings) > 1 ? ", nor were others" : "");
    if (verdict->doubt == DOUBT_UNSEEN_HEAP)
        return must_format("cannot tell: memgc cannot see into %s", heaps);
    return must_format("cannot tell: %s", reasons[verdict->doubt]);
}

static char *describe_all_clear(const struct verdict *verdict)
{
    const char *scope = verdict->summary->lacks_blocks ? " in what passes the filters" : "";
    if (verdict->replaced_bytes >= LEAST_GROWTH_BYTES)
        return must_format("no leak found%s, unless in %s of blocks that took the place of others",
                           scope, human_bytes(verdict->replaced_bytes).text);
    if (verdict->heap.least_bytes == 0)
        return must_format("no leak found%s after warm-up", scope);
    return must_format("no leak found%s; one of less than %s, or only in warm-up, may be missed",
                       scope, human_bytes(verdict->heap.least_bytes).text);
}

static const char *qualify_suspects(const struct verdict *verdict)
{
    if (verdict->rest_matters && verdict->unexplained_bytes > verdict->explained_bytes)
        return "; most of the growth is elsewhere";
    return verdict->freed_at_exit ? "; the program held the memory, and freed it as it exited" : "";
}

static char *describe_kind(const struct verdict *verdict, const char *heaps)
{
    size_t suspects = verdict_suspects(verdict);
    switch (verdict->kind) {
    case LEAKS_SUSPECTED:
        return must_format("%zu leak suspect%s%s", suspects, suspects == 1 ? "" : "s",
                           qualify_suspects(verdict));
    case LEAKS_UNSEEN_GROWTH:
        return must_strdup("memory grows, and no recorded site explains it");
    case LEAKS_TOO_LITTLE_DATA:
        return describe_doubt(verdict, heaps);
    default:
        return describe_all_clear(verdict);
    }
}

static char *describe_memory(const struct verdict *verdict)
{
    if (!verdict->growth.is_known)
        return NULL;
    struct human span = human_duration(1e9 * verdict_seconds(verdict));
    if (verdict->growth.bytes < LEVEL_BYTES)
        return must_format("RSS did not grow in the %s after warm-up", span.text);
    if (verdict->kind != LEAKS_SUSPECTED && verdict->growth.level_us > 0)
        return must_format("RSS grew by %s after warm-up, and was then level for %s",
                           human_bytes(verdict->growth.bytes).text,
                           human_duration(1e3 * (double)verdict->growth.level_us).text);
    char share[96] = "";
    if (verdict->kind == LEAKS_SUSPECTED)
        snprintf(share, sizeof share, "; suspects explain %s",
                 human_bytes(verdict->explained_bytes).text);
    else if (verdict->read_bytes >= LEVEL_BYTES)
        snprintf(share, sizeof share, "; %s is mapped files that were read",
                 human_bytes(verdict->read_bytes).text);
    return must_format("RSS grew by %s in the %s after warm-up, at %s/s%s",
                       human_bytes(verdict->growth.bytes).text, span.text,
                       human_bytes(verdict_bytes_per_second(verdict)).text, share);
}

static char *describe_rest(const struct verdict *verdict, const char *heaps)
{
    static const char *const places[RSS_PLACES] = {
        [PLACE_SAMPLED] = "live blocks of sites that are no suspects",
        [PLACE_UNSAMPLED] = "blocks that the allocator counts, from calls that memgc did not see",
        [PLACE_OLD_PAGES] = "blocks that were allocated earlier, and are being filled",
        [PLACE_FREE] = "free space that the allocator keeps: fragmentation",
        [PLACE_STACKS] = "thread stacks",
        [PLACE_DATA] = "global variables",
        [PLACE_MAPPINGS] = "mappings that the program made for itself",
        [PLACE_FILES] = "mapped files or shared memory",
        [PLACE_PROCESSES] = "new processes: more start than end",
        [PLACE_COPIES] =
            "pages that processes shared after a fork, and have copied by writing to them",
    };
    if (verdict->doubt == DOUBT_MEMORY_FILES)
        return must_format("%s was written to memfds or to files in /dev/shm",
                           human_bytes(verdict->growth.unmapped_bytes).text);
    if (verdict->kind == LEAKS_NONE && verdict->next != NEXT_NOTHING)
        return must_format("%s of blocks from the warm-up were never freed",
                           human_bytes(verdict->heap.warm_up_bytes).text);
    if (!verdict->rest_matters)
        return NULL;
    struct human bytes = human_bytes(verdict->rest[verdict->rest_place]);
    if (verdict->rest_place == PLACE_SAMPLED && verdict->summary->lacks_blocks)
        return must_format("%s is in live blocks, perhaps of those that are filtered out",
                           bytes.text);
    if (places[verdict->rest_place])
        return must_format("%s is in %s", bytes.text, places[verdict->rest_place]);
    if (verdict->unrecorded_program)
        return must_format("%s is in %s, which was not recorded", bytes.text,
                           verdict->unrecorded_program);
    bool may_be_older =
        verdict->summary->endings.attached_files > 0 && verdict->summary->unseen_heap_count == 0;
    return must_format("%s is in %s, which memgc cannot see into%s", bytes.text, heaps,
                       may_be_older ? ", or in memory from before the attach" : "");
}

static const struct {
    const char *command; /* the next member says what follows it */
    enum { THEN_NOTHING, THEN_FILE, THEN_PID, THEN_PID_AND_FILE, THEN_PROGRAM } operand;
    const char *purpose;
} steps[] = {
    [NEXT_READ_SNAPSHOT] = {"memgc why", THEN_FILE, "shows what holds these blocks"},
    [NEXT_TAKE_SNAPSHOT] = {"memgc why --refresh", THEN_FILE, "shows what holds these blocks"},
    [NEXT_SEARCH_PROCESS] = {"memgc why --pid", THEN_PID, "shows what holds these blocks"},
    [NEXT_RECORD_PATHS] = {"memgc record --paths", THEN_PROGRAM,
                           "lets 'memgc why' show what holds these blocks"},
    [NEXT_LIVE_CALLERS] = {"memgc report --by live --tree callers", THEN_FILE,
                           "shows every caller of what is still live"},
    [NEXT_PEAK_CALLERS] = {"memgc report --by peak --tree callers", THEN_FILE,
                           "shows who had asked for the heap when it was largest"},
    [NEXT_MAPPING_CALLERS] = {"memgc report --heap mapped --by live --tree callers", THEN_FILE,
                              "shows who made the mappings"},
    [NEXT_ONE_PROCESS] = {"memgc report --process", THEN_PID_AND_FILE, "judges that process alone"},
    [NEXT_DROP_FILTERS] = {"memgc report", THEN_FILE, "judges the run with no filter"},
    [NEXT_RECORD_LONGER] = {"memgc record", THEN_PROGRAM,
                            "for longer, and with the program under load throughout"},
    [NEXT_RAISE_RATE] = {"memgc record --rate 1e-2", THEN_PROGRAM,
                         "takes more samples; or record for longer, under load"},
    [NEXT_RAISE_MAX_SIZE] = {"memgc record", THEN_PROGRAM, "for longer, with a larger --max-size"},
    [NEXT_RECORD_FROM_START] = {"memgc record -- COMMAND", THEN_NOTHING,
                                "records the program from its start, and so sees more of it"},
    [NEXT_RECORD_CHILDREN] = {"memgc record --children --pid", THEN_PID, "records its workers too"},
    [NEXT_ASK_DOCTOR] = {"memgc doctor --pid", THEN_PID, "says what memgc can see of a process"},
    [NEXT_READ_WARNING] = {NULL, THEN_NOTHING,
                           "record that program in the way that the warning about it gives"},
    [NEXT_OTHER_PROFILER] = {NULL, THEN_NOTHING,
                             "use the profiler that comes with that runtime or allocator"},
    [NEXT_LIST_THREADS] = {"ps -L -p", THEN_PID,
                           "lists the threads; any that ended may not have been joined"},
    [NEXT_LIST_MAPPINGS] = {"pmap -x", THEN_PID, "shows which mapping grows, if you run it twice"},
    [NEXT_LIST_FILES] = {"lsof -p", THEN_PID, "lists the open files, with their sizes"},
    [NEXT_LIST_PROCESSES] = {"ps -e --forest -o pid,etime,rss,args", THEN_NOTHING,
                             "lists them by parent; look for why the old ones stay"},
    [NEXT_WRITE_LESS] =
        {NULL, THEN_NOTHING,
         "allow for a whole copy in each worker, or have them write less to what they inherit"},
};

static char *spell_command(const struct verdict *verdict, const char *file)
{
    const char *command = steps[verdict->next].command;
    const struct summary *summary = verdict->summary;
    const struct endings *endings = &summary->endings;
    /* The id of a process that has ended may be another's by now. */
    bool may_run = summary->growing_files > 0 ||
                   (endings->attached_files > 0 && endings->counts[ENDING_UNKNOWN] > 0);
    char pid[24] = "PID";
    bool is_of_another = verdict->next == NEXT_ASK_DOCTOR && verdict->doubt == DOUBT_UNRECORDED;
    if ((may_run && !is_of_another) || verdict->next == NEXT_ONE_PROCESS)
        snprintf(pid, sizeof pid, "%" PRIu64, verdict->pid);

    switch (steps[verdict->next].operand) {
    case THEN_FILE:
        return must_format("%s %s", command, file);
    case THEN_PID:
        return must_format("%s %s", command, pid);
    case THEN_PID_AND_FILE:
        return must_format("%s %s %s", command, pid, file);
    case THEN_PROGRAM:
        return endings->attached_files > 0 ? must_format("%s --pid %s", command, pid)
                                           : must_format("%s -- COMMAND", command);
    default:
        return command ? must_strdup(command) : NULL;
    }
}

struct verdict_text verdict_text_of(const struct verdict *verdict, const char *file)
{
    char *heaps = name_unseen_heaps(verdict->summary);
    struct verdict_text text = {.headline = describe_kind(verdict, heaps),
                                .memory = describe_memory(verdict),
                                .rest = describe_rest(verdict, heaps)};
    free(heaps);
    if (verdict->next == NEXT_RECORD_LONGER && verdict->summary->growing_files > 0) {
        text.command = must_format("memgc report %s", file);
        text.purpose = must_strdup("again later, once the program has been under load for longer");
    } else if (verdict->next != NEXT_NOTHING) {
        text.command = spell_command(verdict, file);
        text.purpose = must_strdup(steps[verdict->next].purpose);
    }
    return text;
}

void verdict_text_free(struct verdict_text *text)
{
    free(text->headline);
    free(text->memory);
    free(text->rest);
    free(text->command);
    free(text->purpose);
}
