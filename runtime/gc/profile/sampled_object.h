#ifndef RUNTIME_GC_PROFILE_SAMPLED_OBJECT_H
#define RUNTIME_GC_PROFILE_SAMPLED_OBJECT_H

#include <memgc/profile.h>

/* An allocation, as the collector offers it to a sampler. */
struct sampled_block {
    void *object;
    size_t words; /* that can be sampled, so with the header if there is one */
    enum memgc_source source;
    const void *caller;
};

static inline size_t block_requested_words(const struct sampled_block *block)
{
    return block->words - (block->source == MEMGC_SOURCE_HEAP);
}

#endif
