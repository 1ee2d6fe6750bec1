/* The encoder's dictionary, from the places in messages to the locations of a trace. */
#ifndef ENCODER_PLACES_H
#define ENCODER_PLACES_H

#include "base/word_table.h"
#include "channel/messages.h"

#include <limits.h>
#include <memgc/trace.h>

enum { PLACES_MAX_FRAMES = 64 };

struct places_module {
    struct memgc_trace_module named;
    const uint8_t *build_id;
    size_t build_id_bytes;
    uint64_t ordinal; /* in the trace, from 1 */
    void *source;     /* what `open` gave */
};

/* Describes an instruction, outermost frame first, and returns how many frames there are. The
 * strings must outlast the dictionary. */
typedef size_t places_resolver(const struct places_module *module, uint64_t offset,
                               struct memgc_trace_frame frames[static PLACES_MAX_FRAMES]);

/* Is told of each module at once, while process `pid` may still have it at `address`. */
typedef void *places_opener(int pid, uint64_t address, const struct places_module *module);

/* Zeros are an empty dictionary. It does not call malloc(). */
struct places {
    /* If NULL, locations are left as module and offset, for the trace's reader to look up. */
    places_resolver *resolve;
    places_opener *open; /* may be NULL */
    int pid;
    /* May be NULL, or return that. It names code that lies in no module; the name is copied. */
    const char *(*name_generated)(void *context, uint64_t address);
    void *context;
    /* May be NULL. Returns whether a module is a package manager's, and sets FACT_PACKAGES's text.
     */
    bool (*find_packages)(int pid, const char *path, char prefix[static PATH_MAX]);

    struct word_table locations;
    struct word_table modules;
    uint64_t last_id;
    struct chunk *chunk; /* holds all that the tables point to */
};

/* Both return NULL if memory runs out. What they return lasts until memgc_places_clear(). */

/* Two threads may send one module; then *is_new is false the second time. */
const struct places_module *
memgc_places_add_module(struct places *places, const struct module_message *message, bool *is_new);
const struct memgc_trace_location *memgc_places_find(struct places *places, uint64_t place);

/* Returns false if memory runs out. */
bool memgc_places_add_key(struct places *places, const struct location_message *message);

void memgc_places_clear(struct places *places);

#endif
