/* Times a collector's pause, and reports it to the probes and the sink. A minor pause fires the
 * probes of a minor collection, and any other those of a slice. The adapter itself fires those of a
 * major collection, which may have several pauses.
 *
 * The probes are those of the including file's SDT_PROVIDER, so all of this is inline.
 */
#ifndef RUNTIME_SOURCE_PAUSES_H
#define RUNTIME_SOURCE_PAUSES_H

#include "base/clock.h"
#include "runtime/sink.h"
#include "sdt/probes.h"

/* The adapter sets all but `start_ns`. What it does not know stays 0. */
struct timed_pause {
    const struct sink *sink; /* NULL for the probes alone */
    uint64_t (*heap_words)(void);
    bool skips_probes;

    enum sink_pause_kind kind;
    const char *cause;
    uint64_t sequence;        /* among the minor collections, or among the slices */
    uint64_t allocated_words; /* since the minor collection before */
    uint64_t promoted_words;
    uint64_t nested_ns; /* of the minor collections within it, which have their own probes */

    uint64_t start_ns; /* 0 while the program runs */
};

/* A pause that never ended is dropped. */
static inline void pause_begin(struct timed_pause *pause)
{
    if (pause->sink && pause->start_ns == 0)
        pause->sink->collecting(true);
    if (!pause->skips_probes && pause->kind == SINK_PAUSE_MINOR)
        probe_minor_collection__entry(pause->allocated_words, pause->sequence,
                                      pause->cause ? pause->cause : "unknown");
    else if (!pause->skips_probes)
        probe_major_slice__entry(pause->heap_words(), pause->sequence);
    pause->start_ns = monotonic_ns();
}

/* Returns its duration. Does nothing if its beginning was not seen. */
static inline uint64_t pause_end(struct timed_pause *pause)
{
    if (pause->start_ns == 0)
        return 0;
    const struct sink_pause report = {
        .size = sizeof report,
        .kind = pause->kind,
        .start_ns = pause->start_ns,
        .duration_ns = monotonic_ns() - pause->start_ns,
        .promoted_words = pause->promoted_words,
        .cause = pause->cause,
    };
    pause->start_ns = 0;
    if (!pause->skips_probes && pause->kind == SINK_PAUSE_MINOR)
        probe_minor_collection__return(pause->promoted_words, report.duration_ns,
                                       pause->allocated_words, pause->heap_words(),
                                       pause->sequence);
    else if (!pause->skips_probes)
        probe_major_slice__return(0, report.duration_ns - pause->nested_ns, pause->heap_words(),
                                  pause->sequence);
    if (pause->sink) {
        pause->sink->collecting(false);
        pause->sink->pause(&report);
    }
    return report.duration_ns;
}

#endif
