#include "tools/analysis/hop_sites.h"

#include "base/path_notation.h"
#include "tools/support/memory.h"
#include "tools/symbols/qualified_name.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

/* With more functions than this on one path, none is named. */
enum { MAX_SIGHTINGS = 32 };

/* The sampled blocks of one function that have one path. */
struct sighting {
    const char *function;
    uint64_t least_bytes, most_bytes;
    uint32_t earlier, rank;
};

void hop_sites_note(struct hop_sites *sites, const char *path, uint64_t bytes, const char *function)
{
    uint32_t number = intern(&sites->paths, path, strlen(path));
    uint32_t latest = map_get(&sites->latest, number);
    uint32_t rank = latest ? sites->sightings[latest - 1].rank + 1 : 0;
    if (rank > MAX_SIGHTINGS)
        return;
    for (uint32_t at = latest; at; at = sites->sightings[at - 1].earlier) {
        struct sighting *known = &sites->sightings[at - 1];
        if (known->function == function) {
            known->least_bytes = MIN(known->least_bytes, bytes);
            known->most_bytes = MAX(known->most_bytes, bytes);
            return;
        }
    }
    APPEND(sites->sightings, sites->count, sites->capacity,
           (struct sighting){function, bytes, bytes, latest, rank});
    map_set(&sites->latest, number, sites->count);
}

/* A hop has the size that the allocator gave, which is rounded up. */
static bool may_be_of_size(const struct sighting *sighting, uint64_t hop_bytes)
{
    enum { SMALL_ROUNDING_BYTES = 24, ROUNDING_SHARE = 4 };
    return sighting->least_bytes <= hop_bytes &&
           hop_bytes - hop_bytes / ROUNDING_SHARE <= sighting->most_bytes + SMALL_ROUNDING_BYTES;
}

/* Of the blocks of about that size whose path is the first `length` bytes of `path`; or NULL. */
static const char *sole_function(struct hop_sites *sites, const char *path, size_t length,
                                 uint64_t bytes)
{
    const char *function = NULL;
    uint32_t at = map_get(&sites->latest, intern(&sites->paths, path, length));
    for (; at; at = sites->sightings[at - 1].earlier) {
        const struct sighting *sighting = &sites->sightings[at - 1];
        if (sighting->rank == MAX_SIGHTINGS || (function && may_be_of_size(sighting, bytes)))
            return NULL;
        if (may_be_of_size(sighting, bytes))
            function = sighting->function;
    }
    return function;
}

char *hop_sites_annotate(struct hop_sites *sites, const char *path)
{
    if (sites->count == 0)
        return must_strdup(path);
    char *text;
    size_t length;
    FILE *out = must(open_memstream(&text, &length));
    const char *written = path;
    for (struct path_hop hop = {.end = path}; path_next_hop(&hop);) {
        /* The blocks of a repeated hop have that hop in their own path. */
        size_t own_path = (hop.repeats ? hop.end : hop.arrow) - path;
        const char *function =
            hop.size_end ? sole_function(sites, path, own_path, hop.bytes) : NULL;
        if (!function)
            continue;
        char *name = qualified_name(function, TEMPLATES_DROPPED);
        fprintf(out, "%.*s from %s", (int)(hop.size_end - written), written, name);
        free(name);
        written = hop.size_end;
    }
    fputs(written, out);
    fclose(out);
    return must(text);
}

void hop_sites_free(struct hop_sites *sites)
{
    interner_free(&sites->paths);
    map_free(&sites->latest);
    free(sites->sightings);
    *sites = (struct hop_sites){0};
}
