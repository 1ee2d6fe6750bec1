/* memgc dump: a line for each event, as memtrace's own dump tool prints them. */
#include "tools/commands/view/view.h"
#include "tools/support/memory.h"
#include "tools/support/text.h"

#include <inttypes.h>

enum { OPTION_EXTRA = OPTION_LONG };

static const struct cli_option options[] = {
    {"extra", OPTION_EXTRA, NULL,
     "add memgc's own records: pauses, threads, CPU samples and so on"},
    {0},
};

struct dump {
    bool extra;
    char **locations; /* the text of each, by its index; NULL until it is needed */
    size_t location_capacity;
};

static char *describe(const struct memgc_trace_location *location)
{
    if (location->frame_count == 0)
        return must_format(" $%" PRId64, (int64_t)location->id);

    char *text;
    size_t length;
    FILE *stream = must(open_memstream(&text, &length));
    for (size_t i = 0; i < location->frame_count; i++) {
        const struct memgc_trace_frame *frame = &location->frames[i];
        fputc(' ', stream);
        text_print(stream, frame->function);
        fputc('@', stream);
        text_print(stream, frame->file);
        fprintf(stream, ":%u:%u-%u", frame->line, frame->first_column, frame->last_column);
    }
    return must(fclose(stream) == 0 ? text : NULL);
}

static void print_stack(struct dump *dump, const struct memgc_trace_stack *stack)
{
    for (size_t i = 0; i < stack->depth; i++) {
        size_t index = stack->locations[i]->index;
        GROW(dump->locations, dump->location_capacity, index + 1);
        if (!dump->locations[index])
            dump->locations[index] = describe(stack->locations[i]);
        fputs_unlocked(dump->locations[index], stdout);
    }
}

static void print_text(const char *before, const char *text)
{
    fputs(before, stdout);
    text_print(stdout, text);
}

static void print_type_and_labels(const struct memgc_trace_allocation *block)
{
    if (block->type)
        print_text(" type=", block->type);
    for (size_t i = 0; i < block->label_count; i++) {
        print_text(" label:", block->labels[i].key);
        print_text("=", block->labels[i].value);
    }
}

static void print_allocation(struct dump *dump, const struct memgc_trace_event *event)
{
    static const char *const heaps[] = {"alloc", "alloc_major", "alloc_ext"};
    const struct memgc_trace_allocation *block = &event->allocation;
    printf("%010" PRIu64 " %s %" PRIu64 " len=%" PRIu64 " dom=%u % 4" PRId64 ":", block->block,
           heaps[block->heap], block->samples, block->words, event->domain,
           (int64_t)block->stack.common_prefix);
    print_stack(dump, &block->stack);
    if (!dump->extra)
        return;

    printf("\n%010" PRIu64 " %010" PRIu64 " origin thread=%" PRIu64 " header=%d cut=%d",
           event->time_us, block->block, block->thread, block->has_header, block->stack.cut);
    print_type_and_labels(block);
}

static void print_mapping(struct dump *dump, const struct memgc_trace_allocation *mapping)
{
    printf("mapping %" PRIu64 " samples=%" PRIu64 " len=%" PRIu64 " thread=%" PRIu64 " cut=%d",
           mapping->block, mapping->samples, mapping->words, mapping->thread, mapping->stack.cut);
    print_type_and_labels(mapping);
    putchar(':');
    print_stack(dump, &mapping->stack);
}

static void print_tally(const struct memgc_trace_tally *tally)
{
    static const char *const kinds[] = {
        "live",   "lost",    "unreached",  "holder",          "type",
        "loss",   "untyped", "resident",   "heaps",           "free",
        "stacks", "data",    "unsearched", "unsearched_part", "shared"};
    printf("tally %s bytes=%" PRIu64 " blocks=%" PRIu64,
           tally->kind < LENGTH_OF(kinds) ? kinds[tally->kind] : "unknown", tally->bytes,
           tally->blocks);
    if (tally->kind == MEMGC_TRACE_TALLY_HOLDER)
        printf(" parent=%" PRIu64 " untyped=%" PRIu64 " guess=%d shared=%d", tally->parent,
               tally->untyped_bytes, tally->is_guess, tally->is_shared);
    if (tally->kind == MEMGC_TRACE_TALLY_LOSS)
        printf(" structures=%" PRIu64, tally->structures);
    print_text(*tally->name ? " " : "", tally->name);
    print_text(*tally->remark ? ": " : "", tally->remark);
}

static void print_extra(struct dump *dump, const struct memgc_trace_event *event)
{
    const struct memgc_trace_usage *usage = &event->usage;
    switch (event->kind) {
    case MEMGC_TRACE_PAUSE:
        printf("pause %s start_ns=%" PRIu64 " duration_ns=%" PRIu64 " promoted_words=%" PRIu64
               " thread=%" PRIu64,
               view_pause_kind(event->pause.kind), event->pause.start_ns, event->pause.duration_ns,
               event->pause.promoted_words, event->pause.thread);
        print_text(" cause=", event->pause.cause);
        break;
    case MEMGC_TRACE_THREAD:
        printf("thread %" PRIu64, event->thread.id);
        print_text(" ", event->thread.name);
        break;
    case MEMGC_TRACE_CPU_SAMPLE:
        printf("cpu thread=%" PRIu64 " period_ns=%" PRIu64 " collector=%d cut=%d:",
               event->cpu_sample.thread, event->cpu_sample.period_ns,
               event->cpu_sample.in_collector, event->cpu_sample.stack.cut);
        print_stack(dump, &event->cpu_sample.stack);
        break;
    case MEMGC_TRACE_MODULE:
        print_text("module build_id=", event->module.build_id);
        print_text(" ", event->module.path);
        break;
    case MEMGC_TRACE_USAGE:
        printf("usage anonymous=%" PRIu64 " file=%" PRIu64 " shared=%" PRIu64 " own=%" PRIu64
               " held=%" PRIu64 " free=%" PRIu64,
               usage->anonymous_bytes, usage->file_bytes, usage->shared_bytes, usage->own_bytes,
               usage->held_bytes, usage->free_bytes);
        break;
    case MEMGC_TRACE_DROPS:
        printf("drops samples=%" PRIu64 " cpu_samples=%" PRIu64 " other=%" PRIu64,
               event->drops.samples, event->drops.cpu_samples, event->drops.other_events);
        break;
    case MEMGC_TRACE_NOTE:
        print_text("note ", event->note);
        break;
    case MEMGC_TRACE_PATHS_BEGIN:
    case MEMGC_TRACE_PATHS_END:
        printf("paths_%s heap=%" PRIu64, event->kind == MEMGC_TRACE_PATHS_END ? "end" : "begin",
               event->heap);
        break;
    case MEMGC_TRACE_PATH:
        printf("%010" PRIu64 " %s", event->path.block, event->path.text ? "path " : "unreachable");
        print_text("", event->path.text ? event->path.text : "");
        break;
    case MEMGC_TRACE_FACT:
        print_text("fact ", event->fact.key);
        printf(" %" PRIu64, event->fact.number);
        print_text(*event->fact.text ? " " : "", event->fact.text);
        break;
    case MEMGC_TRACE_MAPPING:
        print_mapping(dump, &event->mapping);
        break;
    case MEMGC_TRACE_MAPPING_CHANGE:
        printf("mapping_change %" PRIu64 " bytes=%" PRIu64 " resident=%" PRIu64,
               event->mapping_change.mapping, event->mapping_change.bytes,
               event->mapping_change.resident_bytes);
        break;
    case MEMGC_TRACE_TALLY:
        print_tally(&event->tally);
        break;
    default:
        fputs(event->kind == MEMGC_TRACE_WINDOW ? "window" : "end", stdout);
    }
}

static void print_event(struct dump *dump, const struct memgc_trace_event *event)
{
    if (event->kind == MEMGC_TRACE_INFO || (event->kind > MEMGC_TRACE_DEATH && !dump->extra))
        return;
    printf("%010" PRIu64 " ", event->time_us);
    if (event->kind == MEMGC_TRACE_ALLOCATION)
        print_allocation(dump, event);
    else if (event->kind == MEMGC_TRACE_PROMOTION)
        printf("%010" PRIu64 " promote", event->block);
    else if (event->kind == MEMGC_TRACE_DEATH)
        printf("%010" PRIu64 " collect", event->block);
    else
        print_extra(dump, event);
    putchar('\n');
}

static enum trace_outcome dump_trace(void *context, const char *path, bool among_others)
{
    struct dump dump = {.extra = *(bool *)context};
    if (among_others)
        view_heading("%s", path);
    struct trace_file *file = trace_file_open(
        path, text_is_terminal(stdout) ? TRACE_FILE_QUIET : TRACE_FILE_WHOLE, &view_listener);
    if (!file)
        return TRACE_UNREADABLE;

    for (const struct memgc_trace_event *event; (event = trace_file_next(file));) {
        print_event(&dump, event);
        if (ferror(stdout))
            exit(cli_finish(EXIT_SUCCESS));
    }
    fflush(stdout); /* so that a warning comes after the lines that it is about */
    for (size_t i = 0; i < dump.location_capacity; i++)
        free(dump.locations[i]);
    free(dump.locations);
    return trace_file_close(file);
}

static int run(struct cli_args *args)
{
    bool extra = false;
    while (cli_next_option(args) == OPTION_EXTRA)
        extra = true;
    cli_expect_operands(args, 1, 1, "trace file");
    return view_each_trace(args->operands[0], dump_trace, &extra);
}

const struct command dump_command = {
    .name = "dump",
    .summary = "print every event of a trace",
    .usage = "[--extra] FILE",
    .description = "The lines are those of memtrace's dump tool: the time in microseconds, the "
                   "block, and what happened to it. Stacks run from the outermost frame.",
    .examples = "memgc dump app.ctf | less -S\n"
                "memgc dump --extra app.ctf | grep ' pause '\n",
    .options = options,
    .run = run,
};
