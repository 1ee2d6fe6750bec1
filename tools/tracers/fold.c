/* bpftrace prints an entry of the map as follows, innermost frame first, and then the total:
 *
 *     @folded[SITE-ADDRESS, SITE,
 *         FRAME+OFFSET
 *         ...
 *     , TYPE]: BYTES
 *     @folded_total: BYTES
 */
#include "tools/tracers/tracer.h"

#include "tools/support/memory.h"
#include "tools/support/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct folding {
    FILE *out;
    struct addresses *addresses;
    uint64_t site_address;
    char *site; /* NULL between entries */
    /* The site's callers so far, each followed by ';'. NULL until the site's own frame is met: the
     * frames before it are the allocator's, and a stack without it was unwound wrongly. */
    char *callers;
    uint64_t listed_bytes;
};

static char *after(char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

/* Ends `text` at the last `mark`, and returns what followed that, or "". */
static const char *cut_at_last(char *text, char mark)
{
    char *found = strrchr(text, mark);
    if (found == NULL)
        return "";
    *found = '\0';
    return found + 1;
}

static char *without_separators(char *name)
{
    for (char *at = name; (at = strchr(at, ';')) != NULL;)
        *at = ':';
    return name;
}

static char *function_of(const struct folding *folding, const char *text)
{
    return without_separators(addresses_function(folding->addresses, text));
}

static void begin_entry(struct folding *folding, char *keys)
{
    char *site;
    folding->site_address = strtoull(keys, &site, 10);
    cut_at_last(site, ',');
    folding->site = function_of(folding, site + strspn(site, ", "));
}

static void add_frame(struct folding *folding, const char *frame)
{
    char *function = function_of(folding, frame);
    if (folding->callers != NULL) {
        char *longer = must_format("%s;%s", function, folding->callers);
        free(folding->callers);
        folding->callers = longer;
    } else if (addresses_parse(frame, NULL) == folding->site_address ||
               strcmp(function, folding->site) == 0) {
        folding->callers = must_strdup("");
    }
    free(function);
}

static void end_entry(struct folding *folding, char *type)
{
    uint64_t bytes = strtoull(cut_at_last(type, ':'), NULL, 10);
    cut_at_last(type, ']');
    text_print(folding->out, folding->callers != NULL ? folding->callers : "");
    text_print(folding->out, folding->site);
    fputc(';', folding->out);
    text_print(folding->out, *type != '\0' ? without_separators(type) : "?");
    fprintf(folding->out, " %" PRIu64 "\n", bytes);

    folding->listed_bytes += bytes;
    free(folding->site);
    free(folding->callers);
    folding->site = folding->callers = NULL;
}

static void fold_line(struct folding *folding, char *line)
{
    char *rest;
    if ((rest = after(line, "@folded[")) != NULL) {
        begin_entry(folding, rest);
    } else if ((rest = after(line, "@folded_total:")) != NULL) {
        uint64_t total_bytes = strtoull(rest, NULL, 10);
        if (total_bytes > folding->listed_bytes)
            fprintf(folding->out, "[other] %" PRIu64 "\n", total_bytes - folding->listed_bytes);
    } else if (folding->site != NULL && (rest = after(line, ", ")) != NULL) {
        end_entry(folding, rest);
    } else if (folding->site != NULL) {
        add_frame(folding, line + strspn(line, " "));
    }
}

void fold_copy(FILE *in, FILE *out, struct addresses *addresses)
{
    struct folding folding = {.out = out, .addresses = addresses};
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, in) > 0) {
        cut_at_last(line, '\n');
        fold_line(&folding, line);
    }
    free(line);
    free(folding.site);
    free(folding.callers);
}
