#include "encoder/places.h"

#include "base/pages.h"
#include "trace/facts.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

enum { CHUNK_BYTES = 256 * 1024 };

struct chunk {
    struct chunk *older;
    size_t used_bytes;
};

/* Returns a lasting copy of at most a message's size, or NULL. */
static void *keep(struct places *places, const void *data, size_t bytes)
{
    struct chunk *chunk = places->chunk;
    if (!chunk || chunk->used_bytes + bytes > CHUNK_BYTES) {
        chunk = pages_map(CHUNK_BYTES);
        if (!chunk)
            return NULL;
        *chunk = (struct chunk){.older = places->chunk, .used_bytes = sizeof *chunk};
        places->chunk = chunk;
    }
    void *copy = memcpy((char *)chunk + chunk->used_bytes, data, bytes);
    chunk->used_bytes += (bytes + 7) & ~(size_t)7;
    return copy;
}

static const char *keep_text(struct places *places, const char *text)
{
    return keep(places, text, strlen(text) + 1);
}

static void *find(const struct word_table *table, uint64_t key)
{
    return (void *)word_table_get(table, key);
}

const struct places_module *
memgc_places_add_module(struct places *places, const struct module_message *message, bool *is_new)
{
    const struct places_module *known = find(&places->modules, message->number);
    *is_new = !known;
    if (known)
        return known;

    size_t bytes = message->build_id_bytes <= MESSAGE_BUILD_ID_BYTES ? message->build_id_bytes : 0;
    char digits[2 * MESSAGE_BUILD_ID_BYTES + 1] = "";
    for (size_t i = 0; i < 2 * bytes; i++)
        digits[i] = "0123456789abcdef"[message->build_id[i / 2] >> (i % 2 ? 0 : 4) & 15];
    struct places_module module = {
        .named = {.path = keep_text(places, message->path), .build_id = keep_text(places, digits)},
        .build_id = keep(places, message->build_id, bytes),
        .build_id_bytes = bytes,
        .ordinal = places->modules.count + 1,
    };
    if (!module.named.path || !module.named.build_id || !module.build_id)
        return NULL;
    if (places->open)
        module.source = places->open(places->pid, message->address, &module);
    known = keep(places, &module, sizeof module);
    return known && word_table_put(&places->modules, message->number, (uintptr_t)known) ? known
                                                                                        : NULL;
}

/* A table has no key 0, and that is the place of a null address. */
static uint64_t key_of(uint64_t place)
{
    return place | UINT64_C(1) << 63;
}

/* Gives the location an id if it has none, and keeps it and its frames. */
static const struct memgc_trace_location *add_location(struct places *places, uint64_t place,
                                                       struct memgc_trace_location location)
{
    if (location.id == 0)
        location.id = ++places->last_id;
    location.frames = keep(places, location.frames, location.frame_count * sizeof *location.frames);
    const struct memgc_trace_location *kept = keep(places, &location, sizeof location);
    if (!location.frames || !kept)
        return NULL;
    return word_table_put(&places->locations, key_of(place), (uintptr_t)kept) ? kept : NULL;
}

static const struct memgc_trace_location *add_address(struct places *places, uint64_t place)
{
    const struct places_module *module = find(&places->modules, place >> PLACE_OFFSET_BITS);
    uint64_t offset = (place - 1) & PLACE_OFFSET_MASK;
    struct memgc_trace_frame frames[PLACES_MAX_FRAMES];
    struct memgc_trace_location location = {.frames = frames};
    const char *generated = place && place >> PLACE_OFFSET_BITS == 0 && places->name_generated
                                ? places->name_generated(places->context, offset)
                                : NULL;
    if (generated) {
        frames[location.frame_count++] = (struct memgc_trace_frame){
            .function = keep_text(places, generated), .file = FILE_GENERATED};
    } else if (!module) {
        bool unnumbered = place >> PLACE_OFFSET_BITS == PLACE_UNNUMBERED;
        char name[sizeof "0x" + 16];
        snprintf(name, sizeof name, "0x%" PRIx64, place ? offset : 0);
        frames[location.frame_count++] =
            (struct memgc_trace_frame){.function = keep_text(places, name),
                                       .file = unnumbered ? "[too many modules]" : FILE_NO_MODULE};
    } else if (places->resolve) {
        location.frame_count = places->resolve(module, offset, frames);
    }
    if (module && offset >> LOCATION_ID_OFFSET_BITS == 0)
        location.id = module->ordinal << LOCATION_ID_OFFSET_BITS | offset;
    if (location.frame_count == 0) {
        location.module = &module->named;
        location.offset = offset;
    }
    return add_location(places, place, location);
}

const struct memgc_trace_location *memgc_places_find(struct places *places, uint64_t place)
{
    const struct memgc_trace_location *location = find(&places->locations, key_of(place));
    return location ? location : add_address(places, place);
}

bool memgc_places_add_key(struct places *places, const struct location_message *message)
{
    if (find(&places->locations, key_of(message->key)) || message->count > MESSAGE_MAX_INLINED)
        return true;
    if (message->count == 0) {
        const struct memgc_trace_location *location = memgc_places_find(places, message->place);
        return location &&
               word_table_put(&places->locations, key_of(message->key), (uintptr_t)location);
    }

    struct memgc_trace_frame frames[MESSAGE_MAX_INLINED];
    const char *names = message->names;
    for (size_t i = 0; i < message->count; i++) {
        struct memgc_trace_frame *frame = &frames[message->count - 1 - i];
        frame->function = keep_text(places, message_next_text(&message->message, &names));
        frame->file = keep_text(places, message_next_text(&message->message, &names));
        frame->line = message->frames[i].line;
        frame->first_column = message->frames[i].first_column;
        frame->last_column = message->frames[i].last_column;
    }
    struct memgc_trace_location location = {.frames = frames, .frame_count = message->count};
    if (message->interpreter != 0 && message->interpreter < LOCATION_ID_INTERPRETERS)
        location.id = (uint64_t)message->interpreter << LOCATION_ID_SERIAL_BITS | ++places->last_id;
    return add_location(places, message->key, location);
}

void memgc_places_clear(struct places *places)
{
    word_table_clear(&places->locations);
    word_table_clear(&places->modules);
    while (places->chunk) {
        struct chunk *chunk = places->chunk;
        places->chunk = chunk->older;
        munmap(chunk, CHUNK_BYTES);
    }
}
