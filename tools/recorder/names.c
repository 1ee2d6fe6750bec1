/* Function, file and line for all the recorder's sessions, which share what has been read. */
#include "tools/recorder/session.h"

#include "tools/recorder/notices.h"
#include "tools/support/memory.h"
#include "tools/symbols/symbols.h"

#include <assert.h>
#include <pthread.h>

static_assert(+SYMBOLS_MAX_FRAMES <= PLACES_MAX_FRAMES, "every inlined frame is kept");

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct symbols *symbols;

static void warn(void *context, const char *message)
{
    (void)context;
    notice(message);
}

void names_start(bool debuginfod)
{
    symbols =
        must(symbols_create(&(struct symbols_options){.debuginfod = debuginfod, .warn = warn}));
}

size_t names_resolve(const struct places_module *module, uint64_t offset,
                     struct memgc_trace_frame frames[static PLACES_MAX_FRAMES])
{
    struct symbols_frame found[SYMBOLS_MAX_FRAMES];
    pthread_mutex_lock(&lock);
    struct symbols_module *source =
        symbols_module(symbols, module->named.path, module->build_id, module->build_id_bytes);
    size_t count = source ? symbols_resolve(source, offset, found) : 0;
    pthread_mutex_unlock(&lock);

    for (size_t i = 0; i < count; i++)
        frames[count - 1 - i] = (struct memgc_trace_frame){
            .function = found[i].function,
            .file = found[i].file,
            .line = found[i].line,
            .first_column = found[i].column,
            .last_column = found[i].column,
        };
    return count;
}
