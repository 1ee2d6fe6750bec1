/* bpftrace prints an entry of the map as follows, innermost frame first, and then the total:
 *
 *     @folded[SITE,
 *         FRAME+OFFSET
 *         ...
 *     , TYPE]: BYTES
 *     @folded_total: BYTES
 */
#include "tools/bpftrace/fold.h"

#include "tools/cli/memory.h"
#include "tools/cli/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct folder {
    FILE *out;
    char *site; /* NULL between entries */
    /* The site's callers so far, each followed by ';'. NULL until the site's own frame is met: the
     * frames before it are the allocator's, and a stack without it has lost its way. */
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

static void add_frame(struct folder *folder, char *frame)
{
    cut_at_last(frame, '+');
    without_separators(frame);
    if (folder->callers != NULL) {
        char *longer = must_format("%s;%s", frame, folder->callers);
        free(folder->callers);
        folder->callers = longer;
    } else if (strcmp(frame, folder->site) == 0) {
        folder->callers = must_strdup("");
    }
}

static void end_entry(struct folder *folder, char *type)
{
    uint64_t bytes = strtoull(cut_at_last(type, ':'), NULL, 10);
    cut_at_last(type, ']');
    text_print(folder->out, folder->callers != NULL ? folder->callers : "");
    text_print(folder->out, folder->site);
    fputc(';', folder->out);
    text_print(folder->out, *type != '\0' ? without_separators(type) : "?");
    fprintf(folder->out, " %" PRIu64 "\n", bytes);

    folder->listed_bytes += bytes;
    free(folder->site);
    free(folder->callers);
    folder->site = folder->callers = NULL;
}

static void fold_line(struct folder *folder, char *line)
{
    char *rest;
    if ((rest = after(line, "@folded[")) != NULL) {
        cut_at_last(rest, ',');
        folder->site = must_strdup(without_separators(rest));
    } else if ((rest = after(line, "@folded_total:")) != NULL) {
        uint64_t total_bytes = strtoull(rest, NULL, 10);
        if (total_bytes > folder->listed_bytes)
            fprintf(folder->out, "[other] %" PRIu64 "\n", total_bytes - folder->listed_bytes);
    } else if (folder->site != NULL && (rest = after(line, ", ")) != NULL) {
        end_entry(folder, rest);
    } else if (folder->site != NULL) {
        add_frame(folder, line + strspn(line, " "));
    }
}

void fold_copy(FILE *in, FILE *out)
{
    struct folder folder = {.out = out};
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, in) > 0) {
        cut_at_last(line, '\n');
        fold_line(&folder, line);
    }
    free(line);
    free(folder.site);
    free(folder.callers);
}
