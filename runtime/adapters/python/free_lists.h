/* Follows a sampled block through Python's free lists.
 *
 * A dead dict, list, tuple or number is kept and used again without the allocator. A line that
 * leaks them drains the list, and a line that makes temporaries fills it, so the allocator sees the
 * wrong one. A young sample is therefore checked in each call of the allocator. If it dies, comes
 * back and then lives long, it is reported dead and born again, with the stack of the last call
 * before it came back. It keeps its weight, so the estimate of all live bytes does not change.
 *
 * The blocks of one thread are tracked at a time. Callers hold the GIL, except where noted.
 */
#ifndef RUNTIME_ADAPTERS_PYTHON_FREE_LISTS_H
#define RUNTIME_ADAPTERS_PYTHON_FREE_LISTS_H

#include "runtime/source/live_samples.h"

/* Offers a block that was just added to `table`. Returns whether it is tracked. */
bool python_free_lists_track(struct live_samples *table, const void *block,
                             const struct sink_block *sampled, double rate);

/* Called before each allocation, for as long as it returns true. Keeps errno. */
bool python_free_lists_check(const void *caller);

/* Called before a sampled block is freed or resized. */
void python_free_lists_forget(const void *block);
/* For when blocks may go unseen: with their arena, or past the wrappers. Needs no GIL. */
void python_free_lists_forget_all(void);
void python_free_lists_after_fork(void);

#endif
