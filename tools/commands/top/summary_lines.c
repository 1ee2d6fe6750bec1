/* The lines above the table, with what matters most first, since a narrow screen cuts them. */
#include "tools/commands/top/top.h"

#include "tools/support/memory.h"
#include "tools/support/text.h"
#include "tools/support/units.h"

#include <inttypes.h>
#include <string.h>

static void describe_process(const struct top *top, FILE *line)
{
    const struct trace_follower *follower = top->follower;
    const struct memgc_trace_info *info = &follower->analysis->file.info;
    text_print(line, basename(info->executable));
    fprintf(line, "  pid %" PRIu64, info->pid);
    size_t count = top->run->running_count ? top->run->running_count : top->run->trace_count;
    if (top->run->pinned != NULL)
        fputs(" alone", line);
    else if (count > 1)
        fprintf(line, " and %zu more", count - 1);
    fprintf(line, "  %s  ", human_duration((double)follower->rates.now_us * 1000).text);
    if (follower->is_behind)
        fputs("reading", line);
    else if (top->launch != NULL && top->launch->has_ended && !top->launch->attaches)
        fprintf(line, "exited with status %d", top->launch->status);
    else
        fputs(follower->is_growing ? "running" : "ended", line);

    uint64_t dropped = follower->analysis->summary.drops.samples;
    if (dropped > 0)
        fprintf(line, "  %" PRIu64 " samples LOST", dropped);
}

static void describe_memory(const struct top *top, FILE *line)
{
    const struct analysis *analysis = top->follower->analysis;
    const struct weight *live = &analysis->summary.weights[MEASURE_LIVE];
    fprintf(line, "live       %s", human_bytes(live->bytes).text);
    if (live->bytes > 0)
        fprintf(line, " +- %s", human_bytes(weight_error(live)).text);
    fprintf(line, ", peak %s", human_bytes(file_peak_bytes(&analysis->file)).text);
    if (top->follower->resident_bytes > 0)
        fprintf(line, ", RSS %s", human_bytes(top->follower->resident_bytes).text);
}

static void describe_rates(const struct top *top, FILE *line)
{
    const struct trace_follower *follower = top->follower;
    const struct summary *summary = &follower->analysis->summary;
    fprintf(line, "allocated  %s/s, %s in all",
            human_bytes(rates_bytes_per_second(&follower->rates, MEASURE_ALLOCATED)).text,
            human_bytes(summary->weights[MEASURE_ALLOCATED].bytes).text);
    if (summary->has_minor_heap)
        fprintf(line, "; promoted %s/s",
                human_bytes(rates_bytes_per_second(&follower->rates, MEASURE_PROMOTED)).text);
}

static void describe_pauses(const struct top *top, FILE *line)
{
    const struct trace_follower *follower = top->follower;
    const struct summary *summary = &follower->analysis->summary;
    if (summary->pauses == 0) {
        fputs("pauses     none recorded", line);
        return;
    }
    fprintf(line, "pauses     %s of the time, longest %s, %" PRIu64 " in all",
            human_percent(rates_paused_share(&follower->rates)).text,
            human_duration((double)summary->longest_pause_ns).text, summary->pauses);
}

char *top_summary_line(const struct top *top, int index)
{
    static void (*const describe[TOP_SUMMARY_LINES])(const struct top *, FILE *) = {
        describe_process, describe_memory, describe_rates, describe_pauses};
    char *text = NULL;
    size_t length;
    FILE *line = must(open_memstream(&text, &length));
    describe[index](top, line);
    fclose(line);
    return must(text);
}
