#include "tools/formats/format.h"

#include "tools/support/text.h"

#include <math.h>

const struct analysis *export_within_cap(const struct export_job *job,
                                         struct capped_profile *capped, unsigned measures)
{
    if (job->cap.stacks == 0 && job->cap.bytes == 0)
        return job->analysis;
    capped->cap = job->cap;
    capped_profile_add(capped, job->analysis, measures, 1);
    return &capped->sum;
}

void export_quote(FILE *out, const char *text)
{
    char part[256];
    putc('"', out);
    while (*text) {
        text = text_escape(part, sizeof part, text);
        for (const char *c = part; *c; c++) {
            if (*c == '"' || *c == '\\')
                fprintf(out, "\\%c", *c);
            else if (*c == '<')
                fputs("\\u003c", out);
            else
                putc(*c, out);
        }
    }
    putc('"', out);
}

void export_begin_item(FILE *out, size_t index)
{
    if (index > 0)
        putc(',', out);
}

double export_finite(double value)
{
    return fmax(fmin(value, 1e100), -1e100);
}

/* Readers hold these figures in signed 64-bit integers. */
static uint64_t nearest(double value)
{
    return llround(fmin(value, 0x1p62));
}

uint64_t export_round(double *sum, double term)
{
    uint64_t before = nearest(*sum);
    *sum += fmax(term, 0);
    return nearest(*sum) - before;
}
