#include "tools/analysis/resolver.h"

#include "tools/support/memory.h"
#include "tools/symbols/symbols.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_BUILD_ID_BYTES = 64 };

struct resolver {
    struct symbols *symbols;
    struct memgc_trace_frame frames[SYMBOLS_MAX_FRAMES];
};

struct resolver *resolver_create(void (*warn)(void *context, const char *message), void *context)
{
    struct resolver *resolver = must_alloc(1, sizeof *resolver);
    const struct symbols_options options = {.warn = warn, .context = context};
    resolver->symbols = must(symbols_create(&options));
    return resolver;
}

void resolver_destroy(struct resolver *resolver)
{
    symbols_destroy(resolver->symbols);
    free(resolver);
}

static struct symbols_module *find_module(struct resolver *resolver,
                                          const struct memgc_trace_module *module)
{
    unsigned char build_id[MAX_BUILD_ID_BYTES];
    size_t bytes = strnlen(module->build_id, 2 * sizeof build_id) / 2;
    for (size_t i = 0; i < bytes; i++) {
        const char digits[] = {module->build_id[2 * i], module->build_id[2 * i + 1], '\0'};
        build_id[i] = (unsigned char)strtoul(digits, NULL, 16);
    }
    return must(symbols_module(resolver->symbols, module->path, build_id, bytes));
}

const struct memgc_trace_frame *resolver_frames(struct resolver *resolver,
                                                const struct memgc_trace_location *location,
                                                size_t *count)
{
    if (!location->module) {
        *count = location->frame_count;
        return location->frames;
    }

    struct symbols_frame found[SYMBOLS_MAX_FRAMES];
    *count = symbols_resolve(find_module(resolver, location->module), location->offset, found);
    for (size_t i = 0; i < *count; i++)
        resolver->frames[*count - 1 - i] = (struct memgc_trace_frame){
            found[i].function, found[i].file, found[i].line, found[i].column, found[i].column};
    return resolver->frames;
}
