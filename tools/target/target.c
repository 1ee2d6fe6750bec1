#include "tools/target/target.h"

#include "base/hash.h"
#include "tools/support/memory.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_BYTES = 512, CACHE_LINES = 4096 };

struct cache_line {
    uint64_t address;
    char bytes[LINE_BYTES];
};

bool target_peek(struct target *target, uint64_t address, void *out, size_t bytes)
{
    uint64_t offset = address % LINE_BYTES, start = address - offset;
    if (start == 0 || bytes > LINE_BYTES - offset)
        return target_read(target, address, out, bytes);
    if (!target->cache)
        target->cache = must_alloc(CACHE_LINES, sizeof *target->cache);
    struct cache_line *line = &target->cache[hash_number(start) % CACHE_LINES];
    if (line->address != start)
        line->address = target_read(target, start, line->bytes, LINE_BYTES) ? start : 0;
    memcpy(out, line->bytes + offset, bytes);
    return line->address == start;
}

uint64_t target_word(struct target *target, uint64_t address)
{
    uint64_t word;
    return target_peek(target, address, &word, sizeof word) ? word : 0;
}

void target_add_doubt(struct target *target, const char *format, ...)
{
    char holder[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(holder, sizeof holder, format, arguments);
    va_end(arguments);
    if (!target->doubt)
        target->doubt = must_format("(lost, or held by %s)", holder);
}

void target_close(struct target *target)
{
    if (!target)
        return;
    for (size_t i = 0; i < target->region_count; i++)
        free(target->regions[i].name);
    free(target->regions);
    free(target->threads);
    free(target->event_data);
    free(target->kernel_values);
    free(target->doubt);
    free(target->cache);
    target->calls->close(target);
}

const struct region *target_region_at(const struct target *target, uint64_t address)
{
    return SPAN_FIND(target->regions, target->region_count, address);
}

bool target_covers(const struct target *target, struct span span)
{
    for (const struct region *region; span.start < span.end &&
                                      (region = target_region_at(target, span.start)) &&
                                      region->is_readable;)
        span.start = region->span.end;
    return span.start >= span.end;
}

struct read_buffer *read_buffer_create(struct target *target)
{
    struct read_buffer *buffer = must_alloc(1, sizeof *buffer);
    buffer->target = target;
    return buffer;
}
