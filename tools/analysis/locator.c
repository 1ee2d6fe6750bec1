#include "tools/analysis/locator.h"

#include "base/hash.h"
#include "tools/support/map.h"
#include "tools/support/memory.h"
#include "tools/symbols/perf_map.h"
#include "trace/facts.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

struct known_module {
    struct memgc_trace_module named; /* first, so that each pointer converts to the other */
    struct symbols_module *source;
};

struct locator {
    struct symbols *symbols;
    struct interner texts;
    struct interner module_keys;
    struct known_module **modules; /* by key; those of all files */
    size_t module_capacity;

    struct map unnamed_index; /* from frame_key() to an index in `unnamed`, plus one */
    struct code_address *unnamed;
    size_t unnamed_count, unnamed_capacity;

    /* Of the present file. */
    struct known_module **listed; /* in the order of their events */
    size_t listed_count, listed_capacity;
    struct map listed_by_path; /* from a hash to an index plus one, or to AMBIGUOUS */
    struct perf_map perf_map;  /* its pid is 0 if the trace is from another machine */
    bool ids_hold_addresses;
    bool was_searched; /* the recorder has looked for names, and has said what it missed */
};

#define AMBIGUOUS UINT32_MAX

struct locator *locator_create(void (*warn)(void *context, const char *message), void *context)
{
    struct locator *locator = must_alloc(1, sizeof *locator);
    locator->symbols = symbols_create(&(struct symbols_options){.warn = warn, .context = context});
    return locator;
}

void locator_destroy(struct locator *locator)
{
    for (size_t i = 0; i < locator->module_keys.count; i++)
        free(locator->modules[i]);
    free(locator->modules);
    free(locator->unnamed);
    free(locator->listed);
    perf_map_free(&locator->perf_map);
    map_free(&locator->unnamed_index);
    map_free(&locator->listed_by_path);
    interner_free(&locator->module_keys);
    interner_free(&locator->texts);
    symbols_destroy(locator->symbols);
    free(locator);
}

static uint64_t text_key(const char *text)
{
    return hash_bytes(text, strlen(text));
}

static uint64_t frame_key(const char *function, const char *file)
{
    return hash_word(text_key(function)) ^ text_key(file);
}

static struct symbols_module *find_source(struct locator *locator, struct memgc_trace_module named)
{
    unsigned char build_id[64];
    size_t size = strnlen(named.build_id, 2 * sizeof build_id) / 2;
    for (size_t i = 0; i < size; i++) {
        const char digits[] = {named.build_id[2 * i], named.build_id[2 * i + 1], '\0'};
        build_id[i] = (unsigned char)strtoul(digits, NULL, 16);
    }
    return symbols_module(locator->symbols, named.path, build_id, size);
}

static struct known_module *find_module(struct locator *locator, struct memgc_trace_module named)
{
    named.path = intern_text(&locator->texts, named.path);
    named.build_id = intern_text(&locator->texts, named.build_id);
    size_t known = locator->module_keys.count;
    uint32_t key = intern(&locator->module_keys, &named, sizeof named);
    if (key == known) {
        GROW(locator->modules, locator->module_capacity, known + 1);
        locator->modules[key] = must_alloc(1, sizeof(struct known_module));
        *locator->modules[key] =
            (struct known_module){.named = named, .source = find_source(locator, named)};
    }
    return locator->modules[key];
}

static void list_module(struct locator *locator, struct memgc_trace_module named)
{
    APPEND(locator->listed, locator->listed_count, locator->listed_capacity,
           find_module(locator, named));
    uint64_t key = text_key(named.path);
    map_set(&locator->listed_by_path, key,
            map_get(&locator->listed_by_path, key) ? AMBIGUOUS : locator->listed_count);
}

/* No file is trusted until the trace has named the user. */
static void expect_perf_map(struct locator *locator, const struct memgc_trace_info *info)
{
    struct utsname machine;
    perf_map_free(&locator->perf_map);
    if (uname(&machine) == 0 && strcmp(machine.nodename, info->host) == 0)
        locator->perf_map = (struct perf_map){.pid = (pid_t)info->pid,
                                              .user = (uid_t)-1,
                                              .began = (time_t)(info->start_us / 1000000)};
}

void locator_add(struct locator *locator, const struct memgc_trace_event *event)
{
    if (event->kind == MEMGC_TRACE_INFO) {
        expect_perf_map(locator, &event->info);
        locator->listed_count = 0;
        map_free(&locator->listed_by_path);
        locator->ids_hold_addresses = locator->was_searched = false;
    } else if (event->kind == MEMGC_TRACE_MODULE) {
        list_module(locator, event->module);
    } else if (event->kind == MEMGC_TRACE_FACT && strcmp(event->fact.key, FACT_LOCATION_IDS) == 0) {
        locator->ids_hold_addresses = true;
        locator->was_searched = event->fact.number != 0;
    } else if (event->kind == MEMGC_TRACE_FACT && strcmp(event->fact.key, FACT_USER) == 0) {
        locator->perf_map.user = (uid_t)event->fact.number;
    }
}

/* The digits of a frame that is named like "libfoo.so+0x1234", or NULL. */
static const char *offset_digits(const struct memgc_trace_frame *frame)
{
    const char *name = basename(frame->file);
    size_t length = strlen(name);
    if (strncmp(frame->function, name, length) != 0 ||
        strncmp(frame->function + length, "+0x", strlen("+0x")) != 0)
        return NULL;
    return frame->function + length + strlen("+0x");
}

/* Where ids say nothing, a frame with no line still has its module's path for a file. */
static struct code_address address_in_frame(const struct locator *locator,
                                            const struct memgc_trace_frame *frame)
{
    uint32_t number = map_get(&locator->listed_by_path, text_key(frame->file));
    if (number == 0 || number == AMBIGUOUS)
        return (struct code_address){0};
    const char *digits = offset_digits(frame);
    return (struct code_address){&locator->listed[number - 1]->named,
                                 digits ? strtoull(digits, NULL, 16) : 0};
}

static struct code_address address_of(struct locator *locator,
                                      const struct memgc_trace_location *location)
{
    if (location->module)
        return (struct code_address){&find_module(locator, *location->module)->named,
                                     location->offset};
    uint64_t number = location->id >> LOCATION_ID_OFFSET_BITS;
    if (locator->ids_hold_addresses && number > 0 && number <= locator->listed_count)
        return (struct code_address){&locator->listed[number - 1]->named,
                                     location->id - (number << LOCATION_ID_OFFSET_BITS)};
    return location->frame_count > 0 ? address_in_frame(locator, &location->frames[0])
                                     : (struct code_address){0};
}

static void look_up(struct located *found, bool first_search)
{
    struct symbols_module *source = ((const struct known_module *)found->address.module)->source;
    struct symbols_frame frames[SYMBOLS_MAX_FRAMES];
    if (!first_search)
        symbols_module_allow_missing(source);
    size_t count = symbols_resolve(source, found->address.offset, frames);
    bool has_name = found->frame_count > 0 && !offset_digits(&found->frames[0]);
    if (has_name && frames[0].line == 0)
        return;
    for (size_t i = 0; i < count; i++)
        found->storage[count - 1 - i] = (struct memgc_trace_frame){
            frames[i].function, frames[i].file, frames[i].line, frames[i].column, frames[i].column};
    found->frames = found->storage;
    found->frame_count = count;
}

static void note_unnamed(struct locator *locator, uint64_t key, struct code_address address)
{
    if (map_get(&locator->unnamed_index, key))
        return;
    APPEND(locator->unnamed, locator->unnamed_count, locator->unnamed_capacity, address);
    map_set(&locator->unnamed_index, key, locator->unnamed_count);
}

/* A runtime may write its map only as it exits, after the recorder has looked. */
static void look_up_generated(struct locator *locator, struct located *found)
{
    if (locator->perf_map.pid == 0 || found->frame_count != 1 ||
        strcmp(found->frames[0].file, FILE_NO_MODULE) != 0)
        return;
    const char *name =
        perf_map_find(&locator->perf_map, strtoull(found->frames[0].function, NULL, 16));
    if (!name)
        return;
    found->storage[0] = (struct memgc_trace_frame){.function = name, .file = FILE_GENERATED};
    found->frames = found->storage;
}

void locator_describe(struct locator *locator, const struct memgc_trace_location *location,
                      struct located *found)
{
    found->frames = location->frames;
    found->frame_count = location->frame_count;
    found->address = address_of(locator, location);
    if (!found->address.module) {
        look_up_generated(locator, found);
        return;
    }

    /* Without a build id, the file that is here now may be another than the recorder saw. */
    bool lacks_lines = location->frame_count == 1 && location->frames[0].line == 0;
    if (location->module ||
        (lacks_lines && found->address.offset != 0 && found->address.module->build_id[0]))
        look_up(found, location->module && !locator->was_searched);
    if (found->frame_count == 1 && offset_digits(&found->frames[0]))
        note_unnamed(locator, frame_key(found->frames[0].function, found->frames[0].file),
                     found->address);
}

const struct code_address *locator_unnamed(const struct locator *locator, const char *function,
                                           const char *file)
{
    uint32_t number = locator ? map_get(&locator->unnamed_index, frame_key(function, file)) : 0;
    return number ? &locator->unnamed[number - 1] : NULL;
}

void locator_copy_unnamed(struct locator **to, const struct locator *from, const char *function,
                          const char *file)
{
    const struct code_address *address = locator_unnamed(from, function, file);
    if (!address)
        return;
    if (!*to)
        *to = locator_create(NULL, NULL);
    note_unnamed(
        *to, frame_key(function, file),
        (struct code_address){&find_module(*to, *address->module)->named, address->offset});
}
