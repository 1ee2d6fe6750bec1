#include "tools/analysis/verdicts/job.h"

#include "tools/analysis/verdicts/verdict.h"

/* After a longer time, it matters that memory grows, however it is spread. */
#define LONGEST_SECONDS 120
/* Shares of the gains: the least that lies outside the leading sites, and the most that the first
 * site, and all the suspects, may have. */
#define LEAST_SPREAD 0.15
#define MOST_OF_ONE_SITE 0.4
#define MOST_OF_SUSPECTS 0.8

void gains_add_site(struct gains *gains, double bytes)
{
    gains->bytes += bytes;
    for (int i = 0; i < LEADING_SITES; i++) {
        if (bytes > gains->leading[i]) {
            double displaced = gains->leading[i];
            gains->leading[i] = bytes;
            bytes = displaced;
        }
    }
}

static bool is_spread(const struct verdict *verdict)
{
    const struct gains *mapped = &verdict->mappings.gains;
    struct gains gains = verdict->heap.gains;
    double bytes = gains.bytes + mapped->bytes, leading_bytes = 0;
    for (int i = 0; i < LEADING_SITES; i++)
        gains_add_site(&gains, mapped->leading[i]);
    for (int i = 0; i < LEADING_SITES; i++)
        leading_bytes += gains.leading[i];
    double suspected_bytes = verdict->heap.suspected.bytes + verdict->mappings.suspected.bytes;
    return bytes >= verdict->growth.bytes / 2 && bytes - leading_bytes > LEAST_SPREAD * bytes &&
           gains.leading[0] < MOST_OF_ONE_SITE * bytes &&
           suspected_bytes < MOST_OF_SUSPECTS * bytes;
}

static bool ran_to_its_end(const struct verdict *verdict)
{
    const struct endings *endings = &verdict->summary->endings;
    return endings->attached_files == 0 && endings->counts[ENDING_SIGNAL] == 0 &&
           endings->counts[ENDING_UNKNOWN] == 0;
}

static bool has_lost_blocks(const struct leak_findings *found)
{
    for (size_t i = 0; i < found->suspects; i++)
        if (found->items[i].searched.lost.samples > 0)
            return true;
    return false;
}

static void acquit(struct leak_findings *found)
{
    for (size_t i = 0; i < found->suspects; i++)
        found->items[i].growth.kind = GROWTH_JOB;
    if (found->suspects > 0)
        found->verdict = LEAKS_TOO_LITTLE_DATA;
    found->suspects = 0;
    found->suspected = (struct weight){0};
}

bool job_acquit(struct verdict *verdict)
{
    if (verdict->growth.bytes < LEAST_GROWTH_BYTES || verdict_seconds(verdict) > LONGEST_SECONDS ||
        !ran_to_its_end(verdict) || !is_spread(verdict) || has_lost_blocks(&verdict->heap))
        return false;
    acquit(&verdict->heap);
    acquit(&verdict->mappings);
    return true;
}
