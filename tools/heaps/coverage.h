/* How much of a process's resident anonymous memory a snapshot searched, and what the rest is. */
#ifndef TOOLS_HEAPS_COVERAGE_H
#define TOOLS_HEAPS_COVERAGE_H

#include <stddef.h>
#include <stdint.h>

/* The first four numbers and `unsearched_bytes` add up to `resident_bytes`. */
struct coverage {
    uint64_t heap_bytes;  /* the searched heaps' blocks in use, and their allocators' tables */
    uint64_t free_bytes;  /* free space inside those heaps */
    uint64_t stack_bytes; /* threads' stacks */
    uint64_t data_bytes;  /* modules' data, and memgc's own */
    uint64_t unsearched_bytes;
    uint64_t resident_bytes;
    uint64_t shared_bytes; /* besides those, as in struct target */

    /* The unsearched memory, by what it is. */
    struct unsearched_part {
        char *name; /* such as "the JVM's heap" or "anonymous mappings" */
        uint64_t bytes;
    } * parts;
    size_t part_count;
};

struct heap;

/* `heaps` are of one target, and have been walked. Those that were not found count for nothing. */
void coverage_measure(struct coverage *coverage, struct heap *heaps, size_t count);
void coverage_free(struct coverage *coverage);

#endif
