/* Seeded random events of every kind. Two stories with one seed tell the same events, so one can be
 * written and the other compared with what is read. */
#ifndef TESTS_TRACE_STORY_H
#define TESTS_TRACE_STORY_H

#include "tests/trace/buffer.h"

/* It has `length` events, from MEMGC_TRACE_INFO to MEMGC_TRACE_END. `variety` is how many
 * locations, types and labels there are to choose from. */
struct story *story_create(uint64_t seed, size_t length, size_t variety);
void story_destroy(struct story *story);

/* NULL after the last. The event lasts until the next call. */
const struct memgc_trace_event *story_next(struct story *story);

/* Writes a whole story, and flushes after one event in `flush_period`, if that is not 0. */
struct buffer story_write(uint64_t seed, size_t length, size_t variety, size_t flush_period);

/* Fails the test unless a reader's event says all that the written one did. */
void assert_same_event(const struct memgc_trace_event *read,
                       const struct memgc_trace_event *written);

#endif
