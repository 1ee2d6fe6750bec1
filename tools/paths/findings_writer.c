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

void findings_write_process(pid_t pid, const char *program)
{
    write_finding(FINDING_PROCESS, pid, program);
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

static int compare_paths(const void *left, const void *right)
{
    const struct sampled_block *a = left, *b = right;
    return COMPARE(a->path, b->path) ?: COMPARE(a->token, b->token);
}

static void write_samples(struct sampled_blocks *samples, const struct heap_summary *summary)
{
    struct sampled_block *items = samples->items;
    SORT(items, samples->count, compare_paths);
    for (size_t i = 0; i < samples->count; i++) {
        bool is_new = i == 0 || items[i].path != items[i - 1].path;
        if (items[i].path == NO_PATH)
            write_finding(FINDING_UNREACHABLE, items[i].token, NULL);
        else
            write_finding(FINDING_PATH, items[i].token,
                          is_new ? summary->paths[items[i].path] : NULL);
    }
}

bool findings_write_snapshot(enum allocator allocator, struct heap *heap,
                             struct sampled_blocks *samples, bool debuginfod)
{
    struct heap_summary summary;
    if (!heap_summary_make(&summary, heap,
                           &(struct summary_options){.samples = samples, .debuginfod = debuginfod}))
        return false;
    write_finding(FINDING_BEGIN, allocator, NULL);
    write_samples(samples, &summary);
    write_finding(FINDING_END, allocator, NULL);
    heap_summary_free(&summary);
    return true;
}
