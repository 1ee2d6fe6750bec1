#include "tests/analysis/script.h"

#include "base/path_notation.h"
#include "tools/support/map.h"
#include "tools/support/memory.h"
#include "tools/support/message.h"
#include "trace/facts.h"

#include <stdarg.h>
#include <string.h>

enum { MAX_LOCATIONS = 4096, MAX_DEPTH = 64, MAX_FRAMES = 4 };

static struct place {
    struct memgc_trace_location location;
    struct memgc_trace_frame frames[MAX_FRAMES];
    struct memgc_trace_module module;
} places[MAX_LOCATIONS];

static struct interner place_names;
static struct interner texts;
static struct memgc_trace_label labels[MEMGC_TRACE_MAX_LABELS];
static struct memgc_trace_allocation origin = {.labels = labels};
static char *rest; /* of the line; NULL at its end */

static uint64_t number(void)
{
    return rest ? (uint64_t)strtod(strsep(&rest, " "), NULL) : 0;
}

static const char *keep(const char *text)
{
    return text ? intern_text(&texts, text) : NULL;
}

static void define_place(struct place *place, char *text)
{
    if (text[0] == '/') {
        place->module = (struct memgc_trace_module){keep(strsep(&text, "+")), ""};
        place->location.module = &place->module;
        place->location.offset = strtoull(text, NULL, 0);
        return;
    }
    place->location.frames = place->frames;
    while (text && place->location.frame_count < MAX_FRAMES) {
        char *line = strsep(&text, "/");
        char *file = strsep(&line, ":");
        const char *function = keep(strsep(&file, "@"));
        for (char *bar = file; bar && (bar = strchr(bar, '|'));)
            *bar = '/';
        place->frames[place->location.frame_count++] = (struct memgc_trace_frame){
            function, file ? keep(file) : "app.c", .line = line ? strtoul(line, NULL, 10) : 1};
    }
}

static struct memgc_trace_stack stack(void)
{
    static const struct memgc_trace_location *locations[MAX_DEPTH];
    struct memgc_trace_stack stack = {.locations = locations};
    while (rest && stack.depth < MAX_DEPTH) {
        char *text = strsep(&rest, ",");
        if (strcmp(text, "...") == 0) {
            stack.cut = true;
            continue;
        }
        uint32_t index = intern(&place_names, text, strlen(text));
        if (index == MAX_LOCATIONS)
            cli_fatal("too many locations");
        const char *number = strchr(text, '!') ? strsep(&text, "!") : "0";
        uint64_t interpreter = strtoull(number, NULL, 10);
        if (places[index].location.id == 0)
            define_place(&places[index], text);
        places[index].location.id = interpreter << LOCATION_ID_SERIAL_BITS | (index + 1);
        locations[stack.depth++] = &places[index].location;
    }
    return stack;
}

/* The place of `word` in a list such as "minor major", or -1. */
static int find_word(const char *list, const char *word)
{
    for (int index = 0; *list; index++) {
        size_t length = strcspn(list, " ");
        if (length == strlen(word) && strncmp(list, word, length) == 0)
            return index;
        list += length + (list[length] == ' ');
    }
    return -1;
}

static void parse_numbers(uint64_t *const *fields)
{
    for (; *fields; fields++)
        **fields = number();
}

static void parse_extra(struct memgc_trace_event *event)
{
    struct memgc_trace_pause *pause = &event->pause;
    struct memgc_trace_usage *usage = &event->usage;
    struct memgc_trace_drops *drops = &event->drops;
    if (event->kind == MEMGC_TRACE_PAUSE) {
        pause->kind = find_word("minor slice major", strsep(&rest, " "));
        parse_numbers(
            (uint64_t *[]){&pause->start_ns, &pause->duration_ns, &pause->promoted_words, NULL});
        pause->thread = origin.thread;
        pause->cause = rest;
    } else if (event->kind == MEMGC_TRACE_MODULE) {
        event->module.build_id = strsep(&rest, " ");
        event->module.path = rest;
    } else if (event->kind == MEMGC_TRACE_USAGE) {
        parse_numbers((uint64_t *[]){&usage->anonymous_bytes, &usage->file_bytes,
                                     &usage->shared_bytes, &usage->own_bytes, &usage->held_bytes,
                                     &usage->free_bytes, NULL});
    } else if (event->kind == MEMGC_TRACE_DROPS) {
        parse_numbers(
            (uint64_t *[]){&drops->samples, &drops->cpu_samples, &drops->other_events, NULL});
    } else if (event->kind == MEMGC_TRACE_NOTE) {
        event->note = rest;
    } else if (event->kind == MEMGC_TRACE_MAPPING) {
        struct memgc_trace_allocation *mapping = &event->mapping;
        *mapping = origin;
        parse_numbers((uint64_t *[]){&mapping->block, &mapping->words, &mapping->samples, NULL});
        mapping->stack = stack();
    } else if (event->kind == MEMGC_TRACE_MAPPING_CHANGE) {
        struct memgc_trace_mapping_change *change = &event->mapping_change;
        parse_numbers(
            (uint64_t *[]){&change->mapping, &change->bytes, &change->resident_bytes, NULL});
    } else if (event->kind == MEMGC_TRACE_FACT) {
        event->fact.key = strsep(&rest, " ");
        event->fact.number = number();
        event->fact.text = rest;
    } else if (event->kind == MEMGC_TRACE_PATH) {
        event->path.block = number();
        event->path.text = rest;
    } else {
        event->block = number(); /* or `heap` */
    }
}

static void parse_tally(struct memgc_trace_tally *tally, bool is_holder)
{
    static char step[BUFSIZ];
    *tally = (struct memgc_trace_tally){.kind = MEMGC_TRACE_TALLY_HOLDER, .structures = 1};
    if (is_holder)
        tally->parent = number();
    else
        tally->kind = find_word("live lost unreached - type loss untyped resident heaps free "
                                "stacks data unsearched part",
                                strsep(&rest, " "));
    parse_numbers((uint64_t *[]){&tally->bytes, &tally->blocks, NULL});
    snprintf(step, sizeof step, "%s%s", tally->parent ? PATH_ARROW : "",
             rest ? strsep(&rest, "|") : "");
    tally->name = step;
    tally->remark = rest;
}

/* Returns whether the line makes an event. */
static bool parse_line(const char *word, struct memgc_trace_event *event)
{
    int heap = find_word("minor major malloc", word);
    int kind = find_word("info - promote free pause thread cpu module usage drops note snapshot "
                         "path done window end fact mapping change tally",
                         strcmp(word, "collecting") == 0 ? "cpu"
                         : strcmp(word, "holder") == 0   ? "tally"
                                                         : word);
    event->kind = heap >= 0 ? MEMGC_TRACE_ALLOCATION : (enum memgc_trace_kind)kind;
    if (heap >= 0) {
        event->allocation = origin;
        event->allocation.heap = heap;
        event->allocation.has_header = heap != MEMGC_TRACE_EXTERNAL;
        event->allocation.words = number();
        event->allocation.samples = number();
        event->allocation.stack = stack();
    } else if (kind == MEMGC_TRACE_INFO) {
        event->info = (struct memgc_trace_info){strtod(strsep(&rest, " "), NULL), 64, 42,
                                                .executable = "app", .host = "here"};
        event->info.start_us = number();
        event->info.pid = rest ? number() : event->info.pid;
    } else if (kind == MEMGC_TRACE_THREAD) {
        origin.thread = number();
        event->thread = (struct memgc_trace_thread){origin.thread, rest};
        return rest != NULL;
    } else if (kind == MEMGC_TRACE_CPU_SAMPLE) {
        event->cpu_sample =
            (struct memgc_trace_cpu_sample){.thread = origin.thread,
                                            .period_ns = number(),
                                            .in_collector = strcmp(word, "cpu") != 0};
        event->cpu_sample.stack = stack();
    } else if (kind == MEMGC_TRACE_TALLY) {
        parse_tally(&event->tally, strcmp(word, "holder") == 0);
    } else if (kind >= 0) {
        parse_extra(event);
    } else if (strcmp(word, "at") == 0) {
        event->time_us = number();
    } else if (strcmp(word, "type") == 0) {
        origin.type = keep(rest);
    } else if (strcmp(word, "labels") == 0) {
        for (origin.label_count = 0; rest; origin.label_count++) {
            labels[origin.label_count].key = keep(strsep(&rest, "="));
            labels[origin.label_count].value = keep(strsep(&rest, " "));
        }
    } else {
        cli_fatal("unknown word '%s'", word);
    }
    return heap >= 0 || kind >= 0;
}

static int output(void *context, const void *packet, size_t bytes)
{
    fwrite(packet, 1, bytes, context);
    return 0; /* the stream remembers an error */
}

void script_compose(FILE *script, FILE *trace)
{
    struct memgc_trace_writer *writer;
    if (memgc_trace_writer_create(output, trace, &writer) != 0)
        must(NULL);

    origin = (struct memgc_trace_allocation){.labels = labels};
    struct memgc_trace_event event = {0};
    char line[BUFSIZ];
    for (size_t count = 1; fgets(line, sizeof line, script); count++) {
        line[strcspn(line, "\n")] = '\0';
        rest = line + strspn(line, " ");
        const char *word = strsep(&rest, " ");
        if (strcmp(word, "flush") == 0)
            memgc_trace_flush(writer);
        else if (*word && parse_line(word, &event) && memgc_trace_write(writer, &event) != 0)
            cli_fatal("line %zu: the writer refuses it", count);
    }
    rest = NULL;
    memgc_trace_flush(writer);
    memgc_trace_writer_destroy(writer);
}

static ptrdiff_t input(void *context, void *buffer, size_t bytes)
{
    return (ptrdiff_t)fread(buffer, 1, bytes, context);
}

static void analyse(struct analysis *analysis, FILE *trace)
{
    struct memgc_trace_reader *reader;
    if (memgc_trace_reader_create(input, trace, &reader) != 0)
        must(NULL);
    for (const struct memgc_trace_event *event; memgc_trace_read(reader, &event) == 1;)
        analysis_add(analysis, event);
    analysis_end_file(analysis);
    memgc_trace_reader_destroy(reader);
}

void script_analyse(struct analysis *analysis, const char *format, ...)
{
    char *text, *bytes;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        must(NULL);
    va_end(arguments);

    size_t size;
    FILE *script = must(fmemopen(text, strlen(text), "r"));
    FILE *trace = must(open_memstream(&bytes, &size));
    script_compose(script, trace);
    fclose(script);
    fclose(trace);
    trace = must(fmemopen(bytes, size, "r"));
    analyse(analysis, trace);
    fclose(trace);
    free(bytes);
    free(text);
}
