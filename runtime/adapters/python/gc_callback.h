/* Reports the cycle collector's runs as pauses. That of the oldest generation is a major collection
 * of one slice, and the others are minor ones.
 *
 * The collector gets a list of callbacks that the program never sees. Its one function times the
 * pause, and calls those of gc.callbacks as the collector would have.
 *
 * Callers hold the interpreter's GIL, and may be inside the allocator. Each function may be
 * repeated, and does nothing at a moment when that is not safe. None runs Python code.
 */
#ifndef RUNTIME_ADAPTERS_PYTHON_GC_CALLBACK_H
#define RUNTIME_ADAPTERS_PYTHON_GC_CALLBACK_H

#include <stdbool.h>

/* False while an interpreter is being made or destroyed. The others need it to be true. */
bool python_collector_exists(const char *interpreter);

/* `after_collection` is called with the GIL as each collection ends. */
void python_collections_watch(char *interpreter, void (*after_collection)(void));
void python_collections_unwatch(char *interpreter);

#endif
