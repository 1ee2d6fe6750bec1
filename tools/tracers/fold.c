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

struct folder {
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

/* bpftrace gives "NAME+OFFSET", "NAME" or an address. Returns a new string. */
static char *function_of(const struct folder *folder, const char *text)
{
    uint64_t address = addresses_parse(text, NULL);
    const char *found = address != 0 ? addresses_name(folder->addresses, address) : NULL;
    char *name = must_strdup(found != NULL ? found : text);
    char *plus = strrchr(name, '+');
    if (plus != NULL && plus[1] != '\0' && plus[1 + strspn(plus + 1, "0123456789")] == '\0')
        *plus = '\0';
    return without_separators(name);
}

static void begin_entry(struct folder *folder, char *keys)
{
    char *site;
    folder->site_address = strtoull(keys, &site, 10);
    cut_at_last(site, ',');
    folder->site = function_of(folder, site + strspn(site, ", "));
}

static void add_frame(struct folder *folder, const char *frame)
{
    char *function = function_of(folder, frame);
    if (folder->callers != NULL) {
        char *longer = must_format("%s;%s", function, folder->callers);
        free(folder->callers);
        folder->callers = longer;
    } else if (addresses_parse(frame, NULL) == folder->site_address ||
               strcmp(function, folder->site) == 0) {
        folder->callers = must_strdup("");
    }
    free(function);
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
        begin_entry(folder, rest);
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

void fold_copy(FILE *in, FILE *out, struct addresses *addresses)
{
    struct folder folder = {.out = out, .addresses = addresses};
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
