/* libmemgc: a precise, generational, parallel and incremental garbage collector.
 *
 * One rule governs its use. A function that is marked "Collects: yes" may move any object, and
 * afterwards only the references in roots and in other objects are valid.
 *
 * Unless it says otherwise, a function that takes a mutator must be called by that mutator's
 * thread, outside a blocking section. No function is safe in a signal handler.
 */
#ifndef MEMGC_H
#define MEMGC_H

#include <memgc/heap.h>
#include <memgc/lifetime.h>
#include <memgc/mutator.h>
#include <memgc/object.h>
#include <memgc/roots.h>
#include <memgc/type.h>

#endif
