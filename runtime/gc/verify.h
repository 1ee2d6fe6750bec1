/* The heap verifier. It runs in a pause, and aborts with a message that names the type and field at
 * fault. */
#ifndef RUNTIME_GC_VERIFY_H
#define RUNTIME_GC_VERIFY_H

#include "runtime/gc/heap.h"

/* Every reference in a root or an object leads to an object. This check needs some memory, and is
 * left out if there is none. */
void verify_references(struct memgc_heap *heap);

/* At the end of marking: no root and no marked object refers to an object that is not marked, and
 * the words counted are the words marked. */
void verify_marks(struct memgc_heap *heap);

#endif
