/* The keys of MEMGC_TRACE_FACT. memgc-trace(5) says what each means. They are part of the format:
 * a key is never given another meaning. */
#ifndef TRACE_FACTS_H
#define TRACE_FACTS_H

#include "trace/allocators.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* The number that the traces of one `memgc record` share, and no others. */
#define FACT_RUN "run"
/* Of that whole run so far: processes that have no trace, and traces that --max-size removed. */
#define FACT_UNRECORDED "unrecorded"
#define FACT_REMOVED "removed"
/* One of those processes; there may be several. The number is its id, or 0. The text is its
 * program, which may be empty, and then a line that says why it was not recorded. */
#define FACT_UNRECORDED_PROCESS "unrecorded.process"
/* That line holds these words if the flag would have taken the process in. */
#define UNRECORDED_ADD_CHILDREN "add --children"

/* The process, or an ancestor, was running before the recording began. */
#define FACT_ATTACHED "attached"

/* The process has a heap whose blocks are not sampled. The text is its name for users, such as
 * "the JVM's heap" or "a linked-in jemalloc". There may be several. */
#define FACT_UNSEEN_HEAP "unseen_heap"

/* How the trace came to its end. The numbers of the first two are the status and the signal. */
#define FACT_EXIT "exit"
#define FACT_SIGNAL "signal"
#define FACT_EXEC "exec"
#define FACT_ENDED "ended" /* the process did, with a status that is not known */

/* Of the allocations that follow. The text is a name from allocators.def, and the number an enum
 * block_death. */
#define FACT_ALLOCATOR "allocator"

/* The stacks that follow may hold the frames of this interpreter, which lie in no module. The ids
 * of its locations hold the fact's number. If that is 0, they do not, and it is the only one. */
#define FACT_INTERPRETER "interpreter"

/* The text is the prefix of a conda environment from which the process has loaded a library. */
#define FACT_PACKAGES "packages"

/* The number is the user id of the process as its trace began. */
#define FACT_USER "user"

/* The file of a frame that lies in no module: named by its address, or from a perf map. */
#define FILE_NO_MODULE "[no module]"
#define FILE_GENERATED "[generated]"

/* A large block that died before a flight recorder's window. The number is its words, and the text
 * the microseconds of its birth and of its death, with a space between. There may be several. */
#define FACT_OUTGROWN "outgrown"
enum { OUTGROWN_LEAST_WORDS = 512 };

/* Returns false for any other fact, and for one that makes no sense. */
static inline bool fact_read_outgrown(const char *key, const char *text, uint64_t *born_us,
                                      uint64_t *died_us)
{
    if (strcmp(key, FACT_OUTGROWN) != 0)
        return false;
    char *rest;
    *born_us = strtoull(text, &rest, 10);
    *died_us = strtoull(rest, NULL, 10);
    return *born_us < *died_us;
}

/* A location's id holds an offset in its low bits, and above them the number of its module, where
 * the trace's first is 1. The fact's number is 1 if the recorder looked names up. */
#define FACT_LOCATION_IDS "location_ids"
enum { LOCATION_ID_OFFSET_BITS = 44 };

/* The id of an interpreted location is its interpreter's number above a serial number. */
enum {
    LOCATION_ID_SERIAL_BITS = 32,
    LOCATION_ID_INTERPRETERS = 1 << (LOCATION_ID_OFFSET_BITS - LOCATION_ID_SERIAL_BITS),
};

/* 0 if the id names no interpreter. */
static inline unsigned location_id_interpreter(uint64_t id)
{
    return id >> LOCATION_ID_OFFSET_BITS == 0 ? id >> LOCATION_ID_SERIAL_BITS : 0;
}

/* An allocator or collector has just been asked. The number is the free bytes of them all. */
#define FACT_ASKED "asked"

/* The bytes in each kind of page: all that are resident, and the process's share of them. They
 * take effect with FACT_CENSUS, whose number is the time of the round, in us since the epoch,
 * or 0 before the first. */
#define FACT_RESIDENT "resident."
#define FACT_SHARE "share."
#define FACT_CENSUS "census"
enum page_kind { PAGES_STACKS, PAGES_DATA, PAGES_HEAP, PAGES_MAPPINGS, PAGES_FILES, PAGE_KINDS };
#define FACTS_OF_PAGES(prefix)                                                           \
    {                                                                                    \
        prefix "stacks", prefix "data", prefix "heap", prefix "mappings", prefix "files" \
    }

/* Its number is how many bytes of the program's own mappings are resident, sampled or not. */
#define FACT_MAPPINGS_RESIDENT "mappings_resident"
/* Its number is the bytes in the memfds and files of /dev/shm that the process has open. */
#define FACT_MEMORY_FILES "memory_files"

/* The process was to give a snapshot as it called exit(). */
#define FACT_PATHS_AT_EXIT "paths.at_exit"
/* A search is under way. Its snapshot may name blocks whose numbers are below the fact's, even if
 * they die before it is written. 0 ends that. */
#define FACT_PATHS_PENDING "paths.pending"

/* The heap with this number gave no snapshot. The text says why, with no full stop. */
#define FACT_PATHS_REFUSED "paths.refused"

#endif
