/* Memory outside the heap that an object holds. It paces the collector as if it were part of the
 * object, but does not count toward the heap's limit. */
#ifndef RUNTIME_GC_EXTERNAL_H
#define RUNTIME_GC_EXTERNAL_H

#include "runtime/gc/heap.h"

/* What the marked objects hold. The nursery is empty. */
size_t external_marked_words(struct memgc_heap *heap);

#endif
