/* Records of one size, whose addresses never change. The caller does the locking. */
#ifndef RUNTIME_GC_SLAB_H
#define RUNTIME_GC_SLAB_H

#include <stddef.h>

struct slab {
    struct slab_link *pages;
    struct slab_link *free;
};

/* Returns a zeroed record, or NULL. Every call on a slab passes the same size. */
void *slab_take(struct slab *slab, size_t record_bytes);
/* Overwrites the record's first word, and leaves the rest readable. */
void slab_give(struct slab *slab, void *record);
/* Frees every record at once. */
void slab_free(struct slab *slab);

#endif
