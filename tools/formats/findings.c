#include "tools/formats/findings.h"

#include "tools/analysis/lifetimes.h"
#include "tools/analysis/pause_stats.h"
#include "tools/analysis/root_paths.h"
#include "tools/analysis/rss/mapped_sites.h"
#include "tools/formats/format.h"
#include "tools/formats/verdict_text.h"
#include "tools/support/memory.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>

enum { MOST_ROWS = 100, MOST_PATHS = 3, LONGEST_PAUSES = 3, MOST_ENDINGS = 5 };

struct page_findings {
    struct groups groups;
    struct leaks *leaks;
    struct mapped_sites mappings; /* unless the analysis is of those itself */
    struct lifetimes *lifetimes;
    struct pause_stats pauses;
    struct root_paths paths;
};

struct page_findings *findings_observe(struct analysis *analysis)
{
    struct page_findings *findings = must_alloc(1, sizeof *findings);
    findings->groups.analysis = analysis;
    findings->leaks = leaks_observe(analysis, &findings->groups);
    if (!analysis_is_of_mappings(analysis))
        mapped_sites_observe(&findings->mappings, analysis, false, &findings->groups);
    findings->lifetimes = lifetimes_observe(analysis, &findings->groups);
    pause_stats_observe(&findings->pauses, analysis, &findings->groups, LONGEST_PAUSES);
    root_paths_observe(&findings->paths, analysis, &findings->groups);
    return findings;
}

void findings_destroy(struct page_findings *findings)
{
    root_paths_free(&findings->paths);
    pause_stats_free(&findings->pauses);
    lifetimes_destroy(findings->lifetimes);
    if (findings->mappings.leaks)
        mapped_sites_free(&findings->mappings);
    leaks_destroy(findings->leaks);
    groups_free(&findings->groups);
    free(findings);
}

static void print_figure(FILE *out, const char *key, double value)
{
    fprintf(out, ",\"%s\":%.15g", key, export_finite(value));
}

static void print_text(FILE *out, const char *key, const char *text)
{
    fprintf(out, ",\"%s\":", key);
    export_quote(out, text ? text : "");
}

/* Opens the object of a list's item that has a site and an estimate. */
static void begin_site(FILE *out, size_t index, const struct groups *groups, group_id id,
                       const struct weight *weight)
{
    const struct frame *frame = &groups->items[id].frame;
    export_begin_item(out, index);
    fprintf(out, "{\"line\":%u", frame->line);
    print_text(out, "name", frame->function);
    print_text(out, "file", frame->file);
    print_figure(out, "amount", weight->bytes);
    print_figure(out, "variance", weight->variance);
}

static void print_holders(FILE *out, const struct root_paths *paths, group_id id)
{
    fputs(",\"holders\":[", out);
    for (size_t i = 0; i < paths->site_count; i++) {
        const struct site_paths *site = &paths->sites[i];
        for (size_t j = 0; site->group == id && j < MIN(site->holding_count, MOST_PATHS); j++) {
            export_begin_item(out, j);
            fprintf(out, "[%.0f,", export_finite(site->holdings[j].weight.bytes));
            export_quote(out, site->holdings[j].path);
            putc(']', out);
        }
    }
    putc(']', out);
}

static void print_verdict(FILE *out, const struct verdict *verdict)
{
    struct verdict_text text = verdict_text_of(verdict, "FILE");
    fprintf(out, "\"suspects\":%zu", verdict_suspects(verdict));
    print_text(out, "verdict", text.headline);
    print_text(out, "memory", text.memory);
    print_text(out, "rest", text.rest);
    print_text(out, "command", text.command);
    print_text(out, "purpose", text.purpose);
    verdict_text_free(&text);
}

static void print_finding(FILE *out, size_t index, const struct page_findings *findings,
                          const struct groups *groups, const struct leak_finding *it)
{
    const struct weight rate = growth_rate(&it->growth);
    begin_site(out, index, groups, it->group,
               it->growth.kind == GROWTH_LEAK ? &rate : &it->growth.weight);
    print_text(out, "kind", growth_kind_key(it->growth.kind));
    print_figure(out, "live", groups->items[it->group].weights[MEASURE_LIVE].bytes);
    print_figure(out, "freedAtExit", it->freed_at_exit_bytes);
    print_figure(out, "held", it->searched.held.bytes);
    print_figure(out, "lost", it->searched.lost.bytes);
    if (groups == &findings->groups)
        print_holders(out, &findings->paths, it->group);
    else
        fputs(",\"mapped\":1,\"holders\":[]", out);
    putc('}', out);
}

static void print_growth(FILE *out, const struct page_findings *findings,
                         const struct verdict *verdict)
{
    size_t count = verdict->heap.count + verdict->mapping_suspects;
    fputs(",\"growth\":[", out);
    for (size_t i = 0; i < MIN(count, MOST_ROWS); i++) {
        bool is_mapping;
        const struct leak_finding *finding = verdict_finding(verdict, i, &is_mapping);
        print_finding(out, i, findings, is_mapping ? &findings->mappings.groups : &findings->groups,
                      finding);
    }
    putc(']', out);
}

static void print_reach(FILE *out, const struct page_findings *findings)
{
    const struct root_paths *paths = &findings->paths;
    size_t count;
    struct ranked *lost = leaks_rank_lost(findings->leaks, &count);
    fprintf(out, ",\n\"snapshots\":%zu,\"lost\":[", paths->heap_count);
    for (size_t i = 0; i < MIN(count, MOST_ROWS); i++) {
        begin_site(out, i, &findings->groups, lost[i].group, &lost[i].weight);
        putc('}', out);
    }
    free(lost);

    fputs("],\"held\":[", out);
    for (size_t i = 0, printed = 0; i < paths->site_count && printed < MOST_ROWS; i++) {
        const struct site_paths *site = &paths->sites[i];
        if (site->holding_count == 0)
            continue;
        begin_site(out, printed++, &findings->groups, site->group, &site->reach.held);
        print_holders(out, paths, site->group);
        putc('}', out);
    }
    fputs("],\"refusals\":[", out);
    for (size_t i = 0; i < MIN(paths->refusal_count, MOST_ENDINGS); i++) {
        export_begin_item(out, i);
        fprintf(out, "[%" PRIu64 ",", paths->refusals[i].pid);
        export_quote(out, paths->refusals[i].reason);
        putc(']', out);
    }
    putc(']', out);
}

static void print_total(FILE *out, size_t index, const char *name, const struct weight *weight)
{
    export_begin_item(out, index);
    fprintf(out, "[%.0f,%.0f,", export_finite(weight->bytes), export_finite(weight->objects));
    export_quote(out, name);
    putc(']', out);
}

static void print_totals(FILE *out, const char *key, const struct named_totals *totals)
{
    fprintf(out, ",\"%s\":[", key);
    for (size_t i = 0; i < MIN(totals->count, MOST_ROWS); i++)
        print_total(out, i, totals->items[i].name, &totals->items[i].weight);
    putc(']', out);
}

/* Only what was counted, since the estimates are shown by site. */
static void print_contents(FILE *out, const struct heap_contents *heap)
{
    if (!heap->is_counted)
        return;
    fputs(",\n\"heap\":{\"holders\":[", out);
    const struct holders *holders = &heap->holders;
    for (size_t i = 0, printed = 0; i + 1 < holders->count && printed < MOST_ROWS; i++) {
        const struct holder *holder = &holders->items[holders->by_size[i]];
        if (holder->first_child && holders->items[holder->first_child].retained.bytes >=
                                       HOLDER_NEARLY_ALL * holder->retained.bytes)
            continue;
        char *path = holders_path(holders, holders->by_size[i]);
        print_total(out, printed++, path, &holder->retained);
        free(path);
    }
    putc(']', out);
    print_totals(out, "types", &heap->types);
    print_totals(out, "losses", &heap->losses);
    print_figure(out, "live", heap->live.bytes);
    print_figure(out, "lost", heap->lost.bytes);
    print_figure(out, "unreached", heap->unreached.bytes);
    print_figure(out, "free", heap->coverage.free);
    print_figure(out, "resident", heap->coverage.resident);
    print_figure(out, "unsearched", heap->coverage.unsearched);
    putc('}', out);
}

static void print_long_pause(FILE *out, const struct groups *groups, const struct long_pause *it)
{
    const struct process *process = it->thread->process;
    fprintf(out, "{\"duration\":%" PRIu64, it->pause.duration_ns);
    print_figure(out, "start", (double)it->pause.start_ns + 1e3 * (double)process->since_run_us);
    print_figure(out, "promoted", it->promoted_bytes);
    print_figure(out, "sampled", it->sampled_bytes);
    print_text(out, "cause", it->pause.cause);
    print_text(out, "thread", it->thread->name);
    fputs(",\"blamed\":[", out);
    for (size_t i = 0; i < it->site_count; i++) {
        begin_site(out, i, groups, it->sites[i].group, &it->sites[i].weight);
        putc('}', out);
    }
    fputs("]}", out);
}

static void print_pauses(FILE *out, const struct pause_stats *pauses)
{
    fputs(",\n\"pauseKinds\":[", out);
    for (int k = 0; k < PAUSE_KINDS; k++) {
        const struct pause_kind *kind = &pauses->kinds[k];
        export_begin_item(out, k);
        fprintf(out, "{\"count\":%.0f", kind->durations_ns.weight);
        print_figure(out, "total", kind->total_ns);
        print_figure(out, "median", histogram_percentile(&kind->durations_ns, 0.5));
        print_figure(out, "p99", histogram_percentile(&kind->durations_ns, 0.99));
        fputs(",\"longest\":[", out);
        for (size_t i = 0; i < kind->longest_count; i++) {
            export_begin_item(out, i);
            print_long_pause(out, pauses->groups, &kind->longest[i]);
        }
        fputs("]}", out);
    }
    putc(']', out);
}

static void print_lifetimes(FILE *out, const struct page_findings *findings)
{
    size_t count;
    struct ranked *list = groups_rank(&findings->groups, MEASURE_ALLOCATED, &count);
    fputs(",\n\"lifetimes\":[", out);
    for (size_t i = 0; i < MIN(count, MOST_ROWS); i++) {
        group_id id = list[i].group;
        begin_site(out, i, &findings->groups, id, &list[i].weight);
        print_figure(out, "median", lifetimes_percentile_ns(findings->lifetimes, id, 0.5));
        print_figure(out, "short", lifetimes_short_share(findings->lifetimes, id));
        putc('}', out);
    }
    putc(']', out);
    free(list);
}

static void print_rss(FILE *out, const struct rss_account *rss)
{
    static const char *const names[RSS_PARTS] = {
        [RSS_LIVE] = "live", [RSS_EARLIER] = "earlier",     [RSS_GARBAGE] = "garbage",
        [RSS_FREE] = "free", [RSS_UNSAMPLED] = "unsampled", [RSS_STACKS] = "stacks",
        [RSS_DATA] = "data", [RSS_ANONYMOUS] = "anonymous", [RSS_MAPPED] = "mapped",
        [RSS_OWN] = "own",   [RSS_REST] = "rest",           [RSS_TOTAL] = "total"};
    bool seen = rss && rss->seen;
    print_figure(out, "unseen", seen ? rss_unseen_bytes(rss) : 0);
    fprintf(out, ",\"roughRss\":%d,\n\"rssParts\":[",
            seen && rss->analysis->summary.files > 1 && rss->unshared_files > 0);
    for (int part = 0, printed = 0; seen && part < RSS_PARTS; part++) {
        if (!rss_has_part(rss, part))
            continue;
        export_begin_item(out, printed++);
        fprintf(out, "{\"part\":\"%s\"", names[part]);
        if (rss_is_known(&rss->peak, part))
            print_figure(out, "peak", rss->peak.bytes[part]);
        if (rss_is_known(&rss->end, part))
            print_figure(out, "end", rss->end.bytes[part]);
        putc('}', out);
    }
    putc(']', out);
}

static void print_bad_endings(FILE *out, const struct endings *endings)
{
    fprintf(out, ",\"badEndings\":%zu,\"endings\":[",
            endings->counts[ENDING_SIGNAL] + endings->counts[ENDING_FAILURE]);
    size_t printed = 0;
    for (enum ending_kind kind = ENDING_SIGNAL; kind <= ENDING_FAILURE; kind++) {
        for (size_t i = 0; i < endings->count && printed < MOST_ENDINGS; i++) {
            const struct ending *it = &endings->items[i];
            if (it->kind != kind)
                continue;
            export_begin_item(out, printed++);
            fprintf(out, "{\"pid\":%" PRIu64 ",\"killed\":%d,\"number\":%" PRIu64, it->pid,
                    kind == ENDING_SIGNAL, it->number);
            print_text(out, "program", it->executable);
            print_text(out, "signal", it->number < NSIG ? sigabbrev_np((int)it->number) : NULL);
            putc('}', out);
        }
    }
    putc(']', out);
}

static void print_losses(FILE *out, const struct summary *summary)
{
    const struct endings *endings = &summary->endings;
    print_figure(out, "incomplete", (double)(summary->incomplete_files - summary->growing_files));
    print_figure(out, "droppedSamples",
                 (double)(summary->drops.samples + summary->drops.cpu_samples));
    print_figure(out, "droppedEvents", (double)summary->drops.other_events);
    print_figure(out, "cutStacks", (double)summary->cut_stacks);
    print_figure(out, "unrecorded", (double)(endings->unrecorded_processes + endings->empty_files));
    print_figure(out, "removed", (double)endings->removed_traces);
    print_figure(out, "attached", (double)endings->attached_files);
    print_bad_endings(out, endings);
    fputs(",\"notes\":[", out);
    for (size_t i = 0; i < summary->note_count; i++) {
        export_begin_item(out, i);
        export_quote(out, summary->notes[i]);
    }
    putc(']', out);
}

void findings_print(FILE *out, struct page_findings *findings, const struct rss_account *rss)
{
    const struct summary *summary = &findings->groups.analysis->summary;
    groups_add_up(&findings->groups);
    if (findings->mappings.leaks)
        groups_add_up(&findings->mappings.groups);
    root_paths_rank(&findings->paths);

    fputs("\"findings\":{", out);
    struct verdict verdict =
        verdict_reach(findings->groups.analysis, findings->leaks, findings->mappings.leaks, rss);
    print_verdict(out, &verdict);
    print_growth(out, findings, &verdict);
    verdict_free(&verdict);
    print_reach(out, findings);
    print_contents(out, &findings->paths.contents);
    print_pauses(out, &findings->pauses);
    print_lifetimes(out, findings);
    print_rss(out, rss);
    print_figure(out, "pausedShare", summary_paused_share(summary));
    print_figure(out, "endedLive", summary->ended_live.bytes);
    print_figure(out, "young", summary->weights[MEASURE_YOUNG].bytes);
    print_losses(out, summary);
    fputs("},\n", out);
}
