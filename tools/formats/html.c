/* The page: the text of page/, with the data that page/profile.js describes in its place.
 *
 * The data is printed, not built as a JSON document, since it is mostly long lists of numbers.
 */
#include "tools/analysis/history.h"
#include "tools/formats/findings.h"
#include "tools/formats/format.h"
#include "tools/formats/outline.h"
#include "tools/support/memory.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const char *const page_lines[] = {
#include "tools/formats/page.inc"
};

static const char *const view_names[] = {
    [MEASURE_ALLOCATED] = "allocated", [MEASURE_LIVE] = "live", [MEASURE_PEAK] = "peak",
    [MEASURE_PROMOTED] = "promoted",   [MEASURE_CPU] = "cpu",
};

static void print_traces(FILE *out, const struct history *history)
{
    fputs("\"traces\":[", out);
    for (size_t i = 0; i < history->file_count; i++) {
        const struct history_file *file = &history->files[i];
        export_begin_item(out, i);
        fputs("{\"program\":", out);
        export_quote(out, file->process->program);
        fprintf(out,
                ",\"rate\":%g,\"started\":%.0f,\"skipped\":%.0f,\"peakTime\":%.0f,\"shift\":%.0f}",
                file->rate, 1e3 * file->start_us, 1e3 * file->window_us, 1e3 * file->peak_us,
                1e3 * file->filter_shift_us);
    }
    fputs("],\n", out);
}

static void print_request(FILE *out, const struct export_job *job)
{
    const struct filter *filter = job->filter;
    fprintf(out, "\"firstView\":\"%s\",\"served\":%d,\"filtered\":%d,\"ownSites\":%d,",
            view_names[job->by], job->page != PAGE_FILE, filter && filter->active,
            !filter || filter->site == SITE_OWN);
    fprintf(out, "\"bounds\":[%.0f,%.0f],\"options\":[", filter ? 1e3 * filter->time_us.least : 0,
            1e3 * (double)(filter ? filter->time_us.most : UINT64_MAX));
    for (size_t i = 0; i < job->option_count; i++) {
        export_begin_item(out, i);
        putc('[', out);
        export_quote(out, job->options[i].name);
        if (job->options[i].value) {
            putc(',', out);
            export_quote(out, job->options[i].value);
        }
        putc(']', out);
    }
    fputs("],\"paths\":[", out);
    for (int i = 0; i < job->path_count; i++) {
        export_begin_item(out, i);
        export_quote(out, job->paths[i]);
    }
    fputs("],\n", out);
}

static void print_tag(FILE *out, const struct tag *tag)
{
    static const char *const kinds[TAG_KINDS] = {"process", "thread", "type", "label"};
    fprintf(out, "{\"kind\":\"%s\",\"pid\":\"%" PRIu64 "\",\"id\":\"%" PRIu64 "\",\"name\":",
            kinds[tag->kind], tag->pid, tag->id);
    export_quote(out, tag->name ? tag->name : "");
    fputs(",\"value\":", out);
    export_quote(out, tag->value ? tag->value : "");
    putc('}', out);
}

static void print_tagging(FILE *out, const struct tagging *tagging)
{
    fprintf(out, "\"tagsLeftOut\":%zu,\"tags\":[", tagging->tags_left_out);
    for (size_t i = 0; i < tagging->tag_count; i++) {
        export_begin_item(out, i);
        print_tag(out, &tagging->tags[i]);
    }
    fputs("],\n\"origins\":[", out);
    for (size_t i = 0; i < tagging->origins.count; i++) {
        const struct origin *origin = tagging_origin(tagging, i);
        export_begin_item(out, i);
        fprintf(out, "[%" PRIu32, origin->innermost);
        for (uint32_t tag = 0; tag < origin->tag_count; tag++)
            fprintf(out, ",%" PRIu32, origin->tags[tag]);
        putc(']', out);
    }
    fputs("],\n", out);
}

static void print_level(FILE *out, const char *name, const struct series *series)
{
    fprintf(out, "\"%s\":[", name);
    for (size_t i = 0; i < series->count; i++) {
        export_begin_item(out, i);
        fprintf(out, "%.0f", export_finite(series->points[i]));
    }
    fputs("],\n", out);
}

static void print_timeline(FILE *out, const struct timeline *timeline)
{
    const struct series *tracks = timeline->tracks;
    fprintf(out, "\"duration\":%.0f,\"step\":%.0f,\n", 1e3 * fmax(timeline->end_us, 1),
            ldexp(1e3, tracks[TRACK_LIVE].shift));
    print_level(out, "live", &tracks[TRACK_LIVE]);
    print_level(out, "rss", &tracks[TRACK_RSS]);

    fputs("\"pauses\":[", out);
    size_t printed = 0;
    for (size_t i = 0; i < tracks[TRACK_PAUSES].count; i++) {
        for (int kind = 0; kind < PAUSE_KINDS; kind++) {
            double count = tracks[TRACK_PAUSES + kind].points[i];
            if (count == 0)
                continue;
            export_begin_item(out, printed++);
            fprintf(out, "[%zu,%d,%.0f,%.0f,%.0f]", i, kind, count,
                    tracks[TRACK_PAUSED_NS + kind].points[i],
                    tracks[TRACK_LONGEST_NS + kind].points[i]);
        }
    }
    fputs("],\n", out);
}

static void print_stacks(FILE *out, const struct stacks *stacks)
{
    struct interner names = {0};
    fputs("\"frames\":[", out);
    for (size_t i = 0; i < stacks->frame_count; i++) {
        const struct frame *frame = &stacks->frames[i];
        uint32_t function = intern(&names, frame->function, strlen(frame->function));
        uint32_t file = intern(&names, frame->file, strlen(frame->file));
        export_begin_item(out, i);
        fprintf(out, "[%" PRIu32 ",%" PRIu32 ",%u", function, file, frame->line);
        if (frame->hints[HINT_OF_BLOCKS].via || frame->hints[HINT_OF_CPU].via) {
            for (int kind = 0; kind < HINT_KINDS; kind++) {
                const char *via = frame->hints[kind].via ? frame->hints[kind].via : "";
                fprintf(out, ",%" PRIu32, intern(&names, via, strlen(via)));
            }
        }
        putc(']', out);
    }

    fputs("],\n\"names\":[", out);
    for (size_t i = 0; i < names.count; i++) {
        export_begin_item(out, i);
        export_quote(out, interned_key(&names, i));
    }
    interner_free(&names);

    fputs("],\n\"stacks\":[0,0", out);
    for (size_t i = STACK_ROOT + 1; i < stacks->node_count; i++)
        fprintf(out, ",%zu,%" PRIu32, i - stacks->nodes[i].parent, stacks->nodes[i].frame);
    fputs("],\n", out);
}

static void print_view(FILE *out, const struct cells *cells, enum measure measure, unsigned slices)
{
    fprintf(out, "\n\"%s\":[", view_names[measure]);
    size_t printed = 0;
    for (size_t i = 0; i < cells->count; i++) {
        const struct cell *cell = &cells->items[i];
        if (cell->measure != measure)
            continue;
        const struct weight *weight = &cell->weight;
        unsigned died = cell->died == CELL_SURVIVED      ? slices
                        : cell->died == CELL_LEFT_BEHIND ? slices + 1
                                                         : cell->died;
        export_begin_item(out, printed++);
        fprintf(out, "[%" PRIu32 ",%u,%u,%.0f,%.15g,%.5g,%.4g,%" PRIu32 "]", cell->stack,
                cell->born, died, weight->samples, export_finite(weight->bytes),
                export_finite(weight->objects), export_finite(weight->variance), cell->origin);
    }
    putc(']', out);
}

static void print_cells(FILE *out, const struct cells *cells, uint64_t end_us)
{
    unsigned slices = (end_us >> cells->shift) + 1;
    fprintf(out, "\"slice\":%.0f,\"slices\":%u,\"cells\":{", ldexp(1e3, cells->shift), slices);
    for (enum measure measure = 0; measure < LENGTH_OF(view_names); measure++) {
        export_begin_item(out, measure);
        print_view(out, cells, measure, slices);
    }
    putc('}', out);
}

static void print_data(const struct export_job *job, const struct history *history,
                       struct page_findings *findings)
{
    struct outline outline;
    outline_make(&outline, job->analysis, &history->cells, history->timeline.end_us);

    fprintf(job->out, "{\"elided\":%d,", outline.elided);
    print_traces(job->out, history);
    print_request(job->out, job);
    findings_print(job->out, findings, job->filter && job->filter->mapped ? NULL : &history->rss);
    print_timeline(job->out, &history->timeline);
    print_stacks(job->out, &outline.stacks);
    print_tagging(job->out, &outline.tagging);
    print_cells(job->out, &outline.cells, history->timeline.end_us);
    fputs("}\n", job->out);
    outline_free(&outline);
}

void export_html(struct export_job *job)
{
    analysis_set_depth(job->analysis, ANALYSIS_BLOCKS);
    struct history *history = history_create(job->analysis);
    struct page_findings *findings = findings_observe(job->analysis);
    bool has_data = job->read(job);
    history_finish(history);
    if (has_data && job->page == PAGE_DATA) {
        print_data(job, history, findings);
    } else if (has_data) {
        for (size_t i = 0; i < LENGTH_OF(page_lines); i++) {
            if (strcmp(page_lines[i], "@DATA@\n") == 0)
                print_data(job, history, findings);
            else
                fputs(page_lines[i], job->out);
        }
    }
    findings_destroy(findings);
    history_destroy(history);
}
