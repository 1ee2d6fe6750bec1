/* Reports the cycle collector's runs as pauses, from a function in gc.callbacks. That of the oldest
 * generation is a major collection of one slice, and the others are minor ones.
 */
#ifndef RUNTIME_ADAPTERS_PYTHON_GC_CALLBACK_H
#define RUNTIME_ADAPTERS_PYTHON_GC_CALLBACK_H

/* Both need the GIL, run no Python code and leave no exception. Either may be repeated. */
void python_collections_watch(void);
void python_collections_unwatch(void);

/* The interpreter has gone, and its objects with it. */
void python_collections_forget(void);

#endif
