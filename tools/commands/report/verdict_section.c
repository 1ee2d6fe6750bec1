/* The lines with which a report opens: the answer, and what to do next. */
#include "tools/commands/report/sections.h"
#include "tools/formats/verdict_text.h"
#include "tools/support/memory.h"
#include "tools/symbols/qualified_name.h"

#include <inttypes.h>
#include <sys/param.h>

/* So many fit in ten lines with the rest. */
enum { SUSPECTS_SHOWN = 2, PIDS_SHOWN = 3 };

/* The operand as a shell needs it. */
static char *spell_operands(char *const *operands, int count)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                "0123456789+,-./:=@_";
    const char *path = operands[0];
    if (count > 1 || *path == '-' || strchr(path, '\''))
        return must_strdup(count > 1 ? "FILE..." : "FILE");
    return must_format(path[strspn(path, plain)] ? "'%s'" : "%s", path);
}

static void print_origin(const struct leak_finding *suspect, const struct groups *groups)
{
    char *text;
    size_t size;
    FILE *line = must(open_memstream(&text, &size));
    fputs(analysis_is_of_mappings(groups->analysis) ? "mappings " : "", line);
    fputs(suspect->pid_count == 1 ? "in process" : "in processes", line);
    for (size_t i = 0; i < MIN(suspect->pid_count, PIDS_SHOWN); i++)
        fprintf(line, "%s %" PRIu64, i ? "," : "", suspect->pids[i]);
    if (suspect->pid_count > PIDS_SHOWN)
        fprintf(line, " and %zu more", suspect->pid_count - PIDS_SHOWN);
    for (size_t i = 0; i < suspect->callers.count; i++) {
        const struct frame *frame = &groups->analysis->stacks.frames[suspect->callers.frames[i]];
        char *name = qualified_name(frame->function, TEMPLATES_DROPPED);
        fprintf(line, "%s %s", i ? " ←" : ", called from", name);
        if (frame->line)
            fprintf(line, " (%s:%u)", basename(frame->file), frame->line);
        free(name);
    }
    fclose(line);
    view_field("", "%s", text);
    free(text);
}

static void print_suspect(const struct leak_finding *suspect, const struct groups *groups)
{
    const struct weight rate = growth_rate(&suspect->growth);
    int used = view_label("Suspect");
    used += printf("%s/s %s  ", human_bytes(rate.bytes).text, view_error(&rate).text);
    groups_print(groups, suspect->group, used);
    print_origin(suspect, groups);
}

void verdict_print(const struct verdict *verdict, const struct groups *heap,
                   const struct groups *mappings, char *const *operands, int count)
{
    char *file = spell_operands(operands, count);
    struct verdict_text text = verdict_text_of(verdict, file);
    view_field("Verdict", "%s", text.headline);
    if (text.memory)
        view_field("Memory", "%s", text.memory);
    for (size_t i = 0; i < MIN(verdict_suspects(verdict), SUSPECTS_SHOWN); i++) {
        bool is_mapping;
        const struct leak_finding *suspect = verdict_finding(verdict, i, &is_mapping);
        print_suspect(suspect, is_mapping ? mappings : heap);
    }
    if (text.rest)
        view_field(verdict->kind == LEAKS_SUSPECTED ? "The rest" : "Where", "%s", text.rest);
    if (text.command)
        view_field("Next", "%s", text.command);
    if (text.purpose)
        view_field(text.command ? "" : "Next", "%s", text.purpose);
    putchar('\n');
    verdict_text_free(&text);
    free(file);
}

static json_t *figure_json(const struct verdict *verdict, double value)
{
    return verdict->growth.is_known ? json_rounded(value) : json_null();
}

static json_t *places_json(const struct verdict *verdict)
{
    static const char *const keys[RSS_PLACES] = {
        [PLACE_SAMPLED] = "other_sites",  [PLACE_UNSAMPLED] = "unsampled_blocks",
        [PLACE_OLD_PAGES] = "old_blocks", [PLACE_FREE] = "free_space",
        [PLACE_STACKS] = "stacks",        [PLACE_DATA] = "data",
        [PLACE_MAPPINGS] = "mappings",    [PLACE_FILES] = "files",
        [PLACE_UNKNOWN] = "unseen_heap",  [PLACE_PROCESSES] = "processes",
        [PLACE_COPIES] = "copied_pages",
    };
    json_t *object = json_object();
    for (int where = 0; where < RSS_PLACES; where++)
        if (verdict->rest[where] >= 1)
            json_object_set_new(object, keys[where], json_rounded(verdict->rest[where]));
    return object;
}

json_t *verdict_json(const struct verdict *verdict)
{
    struct verdict_text text = verdict_text_of(verdict, "FILE");
    json_t *heaps = json_array();
    for (size_t i = 0; i < verdict->summary->unseen_heap_count; i++)
        json_array_append_new(heaps, json_text(verdict->summary->unseen_heaps[i]));

    json_t *json = json_object();
    json_object_set_new(json, "text", json_text(text.headline));
    json_object_set_new(json, "growth_bytes", figure_json(verdict, verdict->growth.bytes));
    json_object_set_new(json, "growth_bytes_per_second",
                        figure_json(verdict, verdict_bytes_per_second(verdict)));
    json_object_set_new(json, "unexplained_bytes",
                        figure_json(verdict, verdict->unexplained_bytes));
    json_object_set_new(json, "unexplained_in", places_json(verdict));
    json_object_set_new(json, "unseen_heaps", heaps);
    json_object_set_new(json, "next", text.command ? json_text(text.command) : json_null());
    verdict_text_free(&text);
    return json;
}
