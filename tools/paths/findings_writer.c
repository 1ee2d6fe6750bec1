#include "tools/paths/findings_writer.h"

#include "tools/paths/findings.h"
#include "tools/paths/heap_summary.h"
#include "tools/support/memory.h"

#include <stdio.h>
#include <string.h>

static void write_finding(enum finding_kind kind, uint64_t subject, const char *text)
{
    findings_put(stdout, &(struct search_finding){kind, subject, .text = text});
}

static void write_tally(struct memgc_trace_tally tally)
{
    findings_put(stdout, &(struct search_finding){FINDING_TALLY, .tally = tally});
}

static void write_bytes(enum memgc_trace_tally_kind kind, const char *name, uint64_t bytes)
{
    write_tally((struct memgc_trace_tally){kind, name, .bytes = bytes});
}

void findings_write_process(const struct target *target)
{
    const struct module *program = target->modules->program;
    for (size_t i = 0; program && i < target->thread_count; i++)
        if (target->threads[i].is_main)
            write_finding(FINDING_PROCESS, target->threads[i].id, program->path);
}

void findings_write_coverage(const struct coverage *coverage)
{
    write_bytes(MEMGC_TRACE_TALLY_RESIDENT, NULL, coverage->resident_bytes);
    write_bytes(MEMGC_TRACE_TALLY_HEAPS, NULL, coverage->heap_bytes);
    write_bytes(MEMGC_TRACE_TALLY_FREE, NULL, coverage->free_bytes);
    write_bytes(MEMGC_TRACE_TALLY_STACKS, NULL, coverage->stack_bytes);
    write_bytes(MEMGC_TRACE_TALLY_DATA, NULL, coverage->data_bytes);
    write_bytes(MEMGC_TRACE_TALLY_UNSEARCHED, NULL, coverage->unsearched_bytes);
    for (size_t i = 0; i < coverage->part_count; i++)
        write_bytes(MEMGC_TRACE_TALLY_UNSEARCHED_PART, coverage->parts[i].name,
                    coverage->parts[i].bytes);
    if (coverage->shared_bytes > 0)
        write_bytes(MEMGC_TRACE_TALLY_SHARED, NULL, coverage->shared_bytes);
}

void findings_write_empty(enum allocator allocator)
{
    write_finding(FINDING_BEGIN, allocator, NULL);
    write_finding(FINDING_END, allocator, NULL);
}

void findings_write_refusal(enum allocator allocator, const char *reason)
{
    write_finding(FINDING_REFUSAL, allocator, reason);
}

void findings_write_stage(const char *stage)
{
    write_finding(FINDING_STAGE, 0, stage);
    fflush(stdout);
}

static void write_total(enum memgc_trace_tally_kind kind, const char *name,
                        struct block_total total)
{
    write_tally(
        (struct memgc_trace_tally){kind, name, .bytes = total.bytes, .blocks = total.blocks});
}

static void write_tables(const struct heap_summary *summary)
{
    write_total(MEMGC_TRACE_TALLY_LIVE, NULL, summary->live);
    write_total(MEMGC_TRACE_TALLY_LOST, NULL, summary->lost);
    write_total(MEMGC_TRACE_TALLY_UNREACHED, NULL, summary->unreached);
    for (size_t i = 0; i < summary->type_count; i++)
        write_total(MEMGC_TRACE_TALLY_TYPE, summary->types[i].name, summary->types[i].own);
    for (size_t i = 0; i < summary->loss_count; i++) {
        const struct summary_loss *loss = &summary->losses[i];
        write_tally((struct memgc_trace_tally){MEMGC_TRACE_TALLY_LOSS, loss->head, loss->doubt,
                                               loss->total.bytes, loss->total.blocks,
                                               .structures = loss->structures});
    }
    if (summary->stripped_module)
        write_bytes(MEMGC_TRACE_TALLY_UNTYPED, summary->stripped_module, 0);
}

/* As a trace has it: from 1, and 0 for none. */
static uint64_t holder_number(uint32_t holder)
{
    return holder == NO_HOLDER ? 0 : holder + 1;
}

static void write_holder(const struct summary_holder *holder)
{
    write_tally((struct memgc_trace_tally){.kind = MEMGC_TRACE_TALLY_HOLDER,
                                           .name = holder->step,
                                           .bytes = holder->retained.bytes,
                                           .blocks = holder->retained.blocks,
                                           .parent = holder_number(holder->parent),
                                           .untyped_bytes = holder->untyped_bytes,
                                           .is_guess = holder->is_guess,
                                           .is_shared = holder->is_shared});
}

static int compare_samples(const void *left, const void *right)
{
    const struct sampled_block *a = left, *b = right;
    return COMPARE(holder_number(a->holder), holder_number(b->holder))
               ?: COMPARE(a->path, b->path) ?: COMPARE(a->token, b->token);
}

/* Each holder is followed by its samples. Those that have none come first. */
static void write_holders(const struct heap_summary *summary, struct sampled_blocks *samples)
{
    struct sampled_block *items = samples->items;
    SORT(items, samples->count, compare_samples);
    for (size_t number = 0, i = 0; number <= summary->holder_count; number++) {
        if (number > 0)
            write_holder(&summary->holders[number - 1]);
        for (; i < samples->count && holder_number(items[i].holder) == number; i++) {
            bool is_new = i == 0 || items[i].path != items[i - 1].path;
            if (items[i].path == NO_PATH)
                write_finding(FINDING_UNREACHABLE, items[i].token, NULL);
            else
                write_finding(FINDING_PATH, items[i].token,
                              is_new ? summary->paths[items[i].path] : NULL);
        }
    }
}

bool findings_write_snapshot(enum allocator allocator, struct heap *heap,
                             struct sampled_blocks *samples, bool debuginfod)
{
    struct heap_summary summary;
    const struct summary_options options = {
        .samples = samples, .debuginfod = debuginfod, .progress = findings_write_stage};
    if (!heap_summary_make(&summary, heap, &options))
        return false;
    write_finding(FINDING_BEGIN, allocator, NULL);
    write_tables(&summary);
    write_holders(&summary, samples);
    write_finding(FINDING_END, allocator, NULL);
    heap_summary_free(&summary);
    return true;
}
