/* The notation of a root path, which memgc-why(1) describes. A path is a root, and then hops:
 *
 *     global sessions → table.buckets → entry.next ×412 → [56 B]+8 → …
 *
 * libmemgc and the searcher write it, and the analysis reads it. Stored traces hold it as text.
 */
#ifndef BASE_PATH_NOTATION_H
#define BASE_PATH_NOTATION_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define PATH_ARROW " → "         /* before each hop */
#define PATH_REPEATS " ×"        /* before the most times that a hop comes in a row */
#define PATH_GAP "…"             /* for what is left out */
#define PATH_GUESS "?"           /* after a hop by a word that may be no pointer */
#define PATH_SHARED "shared by " /* before the holders of memory that has several */

/* In the path of a holder: a large array of unknown type, and any offset in a small one. */
#define PATH_ARRAY "[array]"
#define PATH_ANY_OFFSET "+*"

/* A block of unknown type is given by its size: `[56 B]`, or `[up to 56 B]`. */
#define PATH_SIZE_OPEN "["
#define PATH_SIZE_UNIT " B"
#define PATH_SIZE_CLOSE "]"

struct path_hop {
    const char *arrow, *end; /* of its text */
    bool repeats;
    const char *size_end; /* at PATH_SIZE_CLOSE; NULL unless the hop is given by its size */
    uint64_t bytes;
};

/* Steps to the next hop, or returns false. To begin, set `end` to the start of the path. */
static inline bool path_next_hop(struct path_hop *hop)
{
    static const char ending[] = PATH_SIZE_UNIT PATH_SIZE_CLOSE;
    const char *arrow = strstr(hop->end, PATH_ARROW);
    if (!arrow)
        return false;
    const char *text = arrow + strlen(PATH_ARROW), *next = strstr(text, PATH_ARROW);
    *hop = (struct path_hop){.arrow = arrow, .end = next ? next : text + strlen(text)};
    hop->repeats = memmem(text, hop->end - text, PATH_REPEATS, strlen(PATH_REPEATS));
    if (text[0] == PATH_SIZE_OPEN[0]) {
        char *unit;
        hop->bytes = strtoull(text + strcspn(text, "0123456789" PATH_SIZE_CLOSE), &unit, 10);
        if (unit < hop->end && strncmp(unit, ending, strlen(ending)) == 0)
            hop->size_end = unit + strlen(PATH_SIZE_UNIT);
    }
    return true;
}

#endif
