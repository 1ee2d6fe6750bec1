/* Finds cells by their bits in a bitmap, for memory in which cells differ in size. A range lies
 * within one segment's data. */
#ifndef RUNTIME_GC_CELLS_H
#define RUNTIME_GC_CELLS_H

#include "runtime/gc/segment.h"

/* The first cell whose bit is set, or `end`. */
word *cells_next(word *from, word *end, unsigned bitmap);

/* Visits the object of each such cell. The visitor may clear its bit. */
void cells_each(word *from, word *end, unsigned bitmap, void (*visit)(void *object, void *context),
                void *context);

/* The cell that contains this address and whose bit is set, or NULL. Cells must be no larger than a
 * young object. */
word *cells_around(const word *address, unsigned bitmap);

#endif
