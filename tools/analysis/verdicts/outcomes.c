#include "tools/analysis/verdicts/outcomes.h"

#include "tools/support/memory.h"

#include <math.h>
#include <stdlib.h>

/* A child or the next image starts its trace within this time of the end of the last one. */
enum { SUCCESSOR_GAP_US = 200000 };
/* A process that grew for less time than this after its warm-up was only starting. */
enum { LEAST_BRIEF_US = 2000000 };

/* A short process is all warm-up, and its end gives its memory back. One that ended early counts
 * only if it lived for most of the run, and did not leave the work to another as a daemon's parent
 * does. */
static bool is_lasting(const struct outcomes *all, const struct judged_file *own)
{
    uint64_t life_us = own->end_us - own->start_us;
    /* An attach may reach a process late, and its trace is then shorter than its life. */
    if (!own->ended_early)
        return own->is_attached || life_us >= (own->end_us - own->run_start_us) / 10 * 3;
    for (const struct judged_file *other = all->files; other < all->files + all->file_count;
         other++) {
        if (other->run_start_us != own->run_start_us)
            continue;
        bool took_over = other->allocated && !other->ended_early &&
                         other->start_us >= own->end_us - life_us / 10 &&
                         other->start_us <= own->end_us + SUCCESSOR_GAP_US &&
                         other->end_us - other->start_us >= life_us / 10;
        if (took_over || life_us < (other->end_us - own->run_start_us) / 2)
            return false;
    }
    return true;
}

struct group_total {
    struct growth growth; /* over the files in which it is of the most severe kind */
    struct survivors survivors;
    size_t files;   /* that have survivors */
    bool is_pooled; /* the finding is from those; set by conclude() */
};

static enum growth_kind kind_of(const struct outcome *outcome, bool lasting)
{
    enum growth_kind kind = outcome->growth.kind;
    if (lasting || kind == GROWTH_TIDIED)
        return kind;
    return kind == GROWTH_LEAK ? GROWTH_ENDED : GROWTH_NONE;
}

static void add_outcome(struct group_total *total, const struct outcome *outcome, bool lasting)
{
    enum growth_kind kind = kind_of(outcome, lasting);
    if (kind > total->growth.kind)
        total->growth = (struct growth){.kind = kind};
    if (kind == total->growth.kind)
        growth_add(&total->growth, &outcome->growth);
    if (lasting && outcome->survivors.growth.weight.bytes > 0) {
        survivors_add(&total->survivors, &outcome->survivors);
        total->files++;
    }
}

/* Workers may each leak too little to tell, and enough between them. */
static struct growth conclude(struct group_total *total)
{
    struct growth pooled = total->survivors.growth;
    pooled.kind = total->files > 1 ? survivors_judge(&total->survivors) : GROWTH_NONE;
    bool is_worse =
        pooled.kind > total->growth.kind ||
        (pooled.kind == total->growth.kind && pooled.weight.bytes > total->growth.weight.bytes);
    total->is_pooled = is_worse;
    return is_worse ? pooled : total->growth;
}

static int compare_findings(const void *left, const void *right)
{
    const struct leak_finding *a = left, *b = right;
    if (a->growth.kind != b->growth.kind)
        return COMPARE(b->growth.kind, a->growth.kind);
    return COMPARE(b->growth.weight.bytes, a->growth.weight.bytes) ?: COMPARE(a->group, b->group);
}

/* The part that one file has in a finding, or NULL. */
static const struct growth *part_in(const struct leak_finding *finding, bool is_pooled,
                                    const struct outcome *outcome, bool lasting)
{
    if (is_pooled)
        return lasting && outcome->survivors.growth.weight.bytes > 0 ? &outcome->survivors.growth
                                                                     : NULL;
    return kind_of(outcome, lasting) == finding->growth.kind ? &outcome->growth : NULL;
}

static void add_pid(struct leak_finding *finding, uint64_t pid, bool goes_first)
{
    for (size_t i = 0; i < finding->pid_count; i++)
        if (finding->pids[i] == pid)
            return;
    finding->pids = must_realloc(finding->pids, finding->pid_count + 1, sizeof *finding->pids);
    finding->pids[finding->pid_count] = goes_first && finding->pid_count ? finding->pids[0] : pid;
    finding->pids[goes_first ? 0 : finding->pid_count] = pid;
    finding->pid_count++;
}

/* Says where a finding grew, and adds a suspect's gain to what the suspects explain. */
static void trace_back(const struct outcomes *all, struct leak_findings *found,
                       struct leak_finding *finding, bool is_pooled, const bool *lasting)
{
    bool is_suspect = finding->growth.kind == GROWTH_LEAK;
    double most_bytes = 0;
    for (size_t i = 0; i < all->outcome_count; i++) {
        const struct outcome *outcome = &all->outcomes[i];
        const struct growth *part =
            outcome->group == finding->group
                ? part_in(finding, is_pooled, outcome, lasting[outcome->file])
                : NULL;
        if (!part)
            continue;
        const struct judged_file *file = &all->files[outcome->file];
        add_pid(finding, file->pid, part->weight.bytes > most_bytes);
        most_bytes = fmax(most_bytes, part->weight.bytes);
        finding->freed_at_exit_bytes += outcome->freed_at_exit_bytes;
        finding->can_be_searched |= file->can_be_searched;
        if (is_suspect) {
            double seconds = fmax(file->working_seconds - part->still_seconds, 0);
            found->suspected.bytes += part->bytes_per_second * seconds;
            found->suspected.variance += part->rate_variance * seconds * seconds;
        }
    }
}

/* A process has a trace for each program that it ran. The longest stands for it. */
static bool is_main_image_of_picked(const struct outcomes *all, const struct judged_file *own)
{
    for (size_t i = 0; own->is_picked && i < all->file_count; i++) {
        const struct judged_file *other = &all->files[i];
        if (other->pid == own->pid && other->end_us - other->start_us > own->end_us - own->start_us)
            return false;
    }
    return own->is_picked;
}

static void note_brief_growth(struct leak_findings *found, const struct judged_file *file)
{
    const struct rss_growth *growth = &file->resident;
    double bytes = growth->bytes - fmin(growth->cached_bytes, growth->places[PLACE_FILES]) +
                   growth->unmapped_bytes;
    if (growth->to_us - growth->from_us >= LEAST_BRIEF_US && bytes > found->brief.bytes) {
        found->brief.bytes = bytes;
        found->brief.pid = file->pid;
    }
}

/* Returns a new array that says which files were lasting. */
static bool *add_up_processes(const struct outcomes *all, struct leak_findings *found)
{
    bool *lasting = must_alloc(all->file_count, sizeof *lasting);
    double most_bytes = -1;
    for (size_t i = 0; i < all->file_count; i++) {
        const struct judged_file *file = &all->files[i];
        lasting[i] = is_lasting(all, file) || is_main_image_of_picked(all, file);
        if (!lasting[i]) {
            note_brief_growth(found, file);
            continue;
        }
        rss_growth_add(&found->resident, &file->resident);
        found->warm_up_bytes += file->can_be_searched ? file->warm_up_bytes : 0;
        if (file->gains.bytes > found->gains.bytes)
            found->gains = file->gains;
        double bytes = file->resident.bytes + file->resident.unmapped_bytes;
        if (bytes > most_bytes) {
            most_bytes = bytes;
            found->most_grown_pid = file->pid;
        }
    }
    return lasting;
}

struct leak_findings outcomes_add_up(const struct outcomes *all, const struct groups *groups)
{
    struct leak_findings found = {.items = must_alloc(groups->count, sizeof *found.items),
                                  .is_of_mappings = analysis_is_of_mappings(groups->analysis),
                                  .least_bytes = all->least_bytes,
                                  .is_searched = all->searched_capacity > 0};
    bool *lasting = add_up_processes(all, &found);
    struct group_total *totals = must_alloc(groups->count, sizeof *totals);
    for (size_t i = 0; i < all->outcome_count; i++) {
        const struct outcome *outcome = &all->outcomes[i];
        add_outcome(&totals[outcome->group], outcome, lasting[outcome->file]);
    }

    bool unsure = all->samples < ENOUGH_SAMPLES;
    for (group_id id = 0; id < groups->count; id++) {
        struct growth growth = conclude(&totals[id]);
        if (growth.kind == GROWTH_NONE)
            continue;
        struct leak_finding *finding = &found.items[found.count++];
        *finding = (struct leak_finding){.group = id, .growth = growth};
        if (id < all->searched_capacity)
            finding->searched = all->searched[id];
        trace_back(all, &found, finding, totals[id].is_pooled, lasting);
        if (growth.kind == GROWTH_LEAK && grouping_is_by_frame(groups->grouping))
            finding->callers = caller_tally_find(&all->callers, &groups->analysis->stacks, id);
        found.suspects += growth.kind == GROWTH_LEAK;
        unsure |= growth.kind >= GROWTH_FEW_SAMPLES;
    }
    free(totals);
    free(lasting);
    SORT(found.items, found.count, compare_findings);
    found.verdict = found.suspects ? LEAKS_SUSPECTED : unsure ? LEAKS_TOO_LITTLE_DATA : LEAKS_NONE;
    return found;
}

void leak_findings_free(struct leak_findings *found)
{
    for (size_t i = 0; i < found->count; i++)
        free(found->items[i].pids);
    free(found->items);
}
