/* The keys of MEMGC_TRACE_FACT. memgc-trace(5) says what each means. They are part of the format:
 * a key is never given another meaning. */
#ifndef TRACE_FACTS_H
#define TRACE_FACTS_H

/* Of the allocations that follow. Its text is one of the next few, or "" if that is unknown. */
#define FACT_ALLOCATOR "allocator"
#define ALLOCATOR_MALLOC "malloc"
#define ALLOCATOR_MEMGC "memgc"
#define ALLOCATOR_BOEHM "boehm"
#define ALLOCATOR_OCAML "ocaml"
#define ALLOCATOR_ARENA "arena"

#endif
