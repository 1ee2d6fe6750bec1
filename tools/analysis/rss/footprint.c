#include "tools/analysis/rss/footprint.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

/* A reading is stale once this part of the anonymous memory may have become free since. */
#define STALE_SHARE 0.1

/* A resident set stays as it is while blocks are freed, or gains a few pages. If it gains far less
 * than was freed, it reached its height before that, and those blocks belong to its peak. */
void footprint_raise_peak(struct footprint *peak, const struct footprint *next, double sample_bytes)
{
    double gain = footprint_resident_bytes(next) - footprint_resident_bytes(peak);
    if (gain < 0)
        return;
    double freed = peak->parts[FOOT_LIVE] + peak->parts[FOOT_GARBAGE] - next->parts[FOOT_LIVE] -
                   next->parts[FOOT_GARBAGE];
    double noise = 3 * sqrt(sample_bytes * fmax(peak->parts[FOOT_LIVE], 0));
    const struct footprint before = *peak;
    *peak = *next;
    for (int part = FOOT_LIVE; part <= FOOT_EARLIER && freed > fmax(4 * gain, noise); part++)
        peak->parts[part] = before.parts[part];
}

/* The minor heap is left out, since a collector counts the whole of that as free. */
static double old_bytes(const struct file_summary *file)
{
    return fmax(file->live_bytes - file->young_bytes, 0);
}

static void note_asking(struct footprint_reader *reader, const struct file_summary *file)
{
    reader->asked.time_us = file->now_us;
    reader->asked.allocations = file->allocations;
    reader->asked.live_bytes = old_bytes(file);
    reader->asked.anonymous_bytes = (double)reader->usage.anonymous_bytes;
}

/* A gap has opened between the resident set and the live blocks, and blocks have been freed that
 * may account for it. */
static bool is_stale(const struct footprint_reader *reader, const struct file_summary *file)
{
    double sample_bytes = file->sample_bytes;
    double anonymous = (double)reader->usage.anonymous_bytes;
    double growth = old_bytes(file) - reader->asked.live_bytes;
    double gap = anonymous - reader->asked.anonymous_bytes - growth;
    double freed = (double)(file->allocations - reader->asked.allocations) * sample_bytes - growth;
    double noise = 3 * sqrt(sample_bytes * (old_bytes(file) + reader->asked.live_bytes));
    return fmin(gap, freed) > fmax(STALE_SHARE * anonymous, noise);
}

static void add_allocator(struct footprint_reader *reader, const struct file_summary *file)
{
    const struct memgc_trace_usage *usage = &reader->usage;
    double *parts = reader->whole.parts;
    if (usage->held_bytes == 0)
        return;
    double used = (double)usage->held_bytes - (double)usage->free_bytes;
    if (reader->tells_shares)
        parts[FOOT_UNSAMPLED] = fmax(used - reader->asked.live_bytes - file->garbage_bytes, 0);
    if (reader->is_attached && reader->earlier_bytes == 0)
        reader->earlier_bytes = used;
    parts[FOOT_EARLIER] = fmin(parts[FOOT_UNSAMPLED], reader->earlier_bytes);
    parts[FOOT_UNSAMPLED] -= parts[FOOT_EARLIER];

    if (!is_stale(reader, file)) {
        parts[FOOT_FREE] = (double)usage->free_bytes;
        parts[FOOT_ASKED] = 1;
    } else if (parts[PAGES_HEAP] > parts[FOOT_ANONYMOUS] / 2) {
        /* The page count covers this allocator's heaps, and what is not in use there is free. */
        parts[FOOT_FREE] = fmax(
            parts[PAGES_HEAP] - parts[FOOT_LIVE] - parts[FOOT_UNSAMPLED] - parts[FOOT_EARLIER], 0);
        parts[FOOT_ASKED] = 1;
    } else {
        parts[FOOT_STALE] = 1;
        parts[FOOT_STALE_US] = (double)(file->now_us - reader->asked.time_us);
    }
}

static void set_whole(struct footprint_reader *reader, const struct file_summary *file)
{
    const struct memgc_trace_usage *usage = &reader->usage;
    reader->whole = (struct footprint){0};
    double *parts = reader->whole.parts;
    memcpy(parts, reader->resident, sizeof reader->resident);
    parts[FOOT_ANONYMOUS] = (double)usage->anonymous_bytes;
    /* Most of the recorder's memory is its pool, which is shared. */
    parts[FOOT_POOL] = (double)MIN(usage->own_bytes, usage->shared_bytes);
    parts[PAGES_FILES] = (double)usage->file_bytes + (double)usage->shared_bytes - parts[FOOT_POOL];
    parts[FOOT_OWN] = (double)usage->own_bytes;
    parts[FOOT_LIVE] = old_bytes(file);
    parts[FOOT_GARBAGE] = file->garbage_bytes;
    parts[FOOT_PROCESSES] = 1;
    parts[FOOT_COUNTED] = reader->counted_us > 0;
    add_allocator(reader, file);
}

static void set_share(struct footprint_reader *reader)
{
    reader->share = reader->whole;
    if (!reader->tells_shares)
        return;
    double *parts = reader->share.parts;
    memcpy(parts, reader->shares, sizeof reader->shares);
    parts[FOOT_ANONYMOUS] = reader->own_anonymous_bytes;
    parts[FOOT_SHARED] = reader->others_anonymous_bytes;
    /* A child's allocator counts the heap that it inherited. Its trace has only its own blocks. */
    double ratio = parts[FOOT_ANONYMOUS] /
                   fmax(reader->own_anonymous_bytes + reader->others_anonymous_bytes, 1);
    parts[FOOT_FREE] = rint(parts[FOOT_FREE] * ratio);
    parts[FOOT_UNSAMPLED] = rint(parts[FOOT_UNSAMPLED] * ratio);
    parts[FOOT_EARLIER] = rint(parts[FOOT_EARLIER] * ratio);
}

static void take_usage(struct footprint_reader *reader, const struct file_summary *file,
                       const struct memgc_trace_usage *usage)
{
    bool has_new_figures = usage->held_bytes != reader->usage.held_bytes ||
                           usage->free_bytes != reader->usage.free_bytes;
    reader->usage = *usage;
    if (has_new_figures && !reader->asked.is_dated)
        note_asking(reader, file);

    /* Until pages have been counted, what a process begins with is its parent's, and the rest its
     * own. */
    double anonymous = (double)usage->anonymous_bytes;
    if (!reader->has_usage && !reader->counted_us && file->process->since_run_us > 0)
        reader->others_anonymous_bytes = anonymous;
    if (file->now_us >= reader->counted_us)
        reader->own_anonymous_bytes = fmax(anonymous - reader->others_anonymous_bytes, 0);
    reader->has_usage = true;
}

static void take_page_counts(struct footprint_reader *reader, const struct analysis *analysis,
                             uint64_t round_us)
{
    static const char *const resident_keys[] = FACTS_OF_PAGES(FACT_RESIDENT);
    static const char *const share_keys[] = FACTS_OF_PAGES(FACT_SHARE);
    uint64_t start_us = analysis->file.info.start_us;
    reader->time_us = reader->counted_us = round_us > start_us ? round_us - start_us : 1;
    reader->own_anonymous_bytes = reader->others_anonymous_bytes = 0;
    for (int kind = 0; kind < PAGE_KINDS; kind++) {
        reader->resident[kind] = analysis_fact_number(analysis, resident_keys[kind]);
        reader->shares[kind] = analysis_fact_number(analysis, share_keys[kind]);
        if (kind != PAGES_FILES) {
            reader->own_anonymous_bytes += reader->shares[kind];
            reader->others_anonymous_bytes += reader->resident[kind] - reader->shares[kind];
        }
    }
}

/* Returns whether the fact bears on the footprints as they stand. */
static bool take_fact(struct footprint_reader *reader, const struct analysis *analysis,
                      const struct memgc_trace_fact *fact)
{
    reader->is_attached |= strcmp(fact->key, FACT_ATTACHED) == 0;
    if (strcmp(fact->key, FACT_CENSUS) == 0) {
        reader->tells_shares = true;
        if (fact->number)
            take_page_counts(reader, analysis, fact->number);
        return fact->number;
    }
    if (strcmp(fact->key, FACT_ASKED) == 0) {
        /* The answer comes with the next reading. */
        reader->asked.is_dated = true;
        note_asking(reader, &analysis->file);
    }
    return false;
}

/* The snapshot at exit comes just after the last look at the resident set, and tells how much of
 * what then seemed live was not. */
static void take_out_garbage(struct footprint *footprint, const struct file_summary *file)
{
    double garbage = fmax(footprint->parts[FOOT_LIVE] - old_bytes(file), 0);
    footprint->parts[FOOT_LIVE] -= garbage;
    footprint->parts[FOOT_GARBAGE] += garbage;
}

bool footprint_follow(struct footprint_reader *reader, const struct analysis *analysis,
                      const struct memgc_trace_event *event)
{
    const struct file_summary *file = &analysis->file;
    reader->time_us = file->now_us;
    if (event->kind == MEMGC_TRACE_USAGE) {
        take_usage(reader, file, &event->usage);
        set_whole(reader, file);
    } else if (event->kind == MEMGC_TRACE_FACT && take_fact(reader, analysis, &event->fact)) {
        memcpy(reader->whole.parts, reader->resident, PAGES_FILES * sizeof *reader->resident);
        reader->whole.parts[FOOT_COUNTED] = 1;
    } else if (event->kind == MEMGC_TRACE_PATHS_END && !snapshot_finds_losses(event->heap)) {
        take_out_garbage(&reader->whole, file);
    } else {
        return false;
    }
    set_share(reader);
    return reader->has_usage;
}

bool footprint_settle(struct footprint_reader *reader, const struct file_summary *file)
{
    /* Blocks that came after the last reading may not be in it. */
    if (!reader->has_usage || old_bytes(file) > reader->whole.parts[FOOT_LIVE])
        return false;
    set_whole(reader, file);
    set_share(reader);
    return true;
}
