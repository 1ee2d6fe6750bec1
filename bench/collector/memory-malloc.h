/* memory.h on malloc. The benchmarks fill in every field, so nothing is zeroed. */

enum { MUST_FREE = true };

#define NEW(memory, type, length) ((void)(memory), malloc(bytes_of(type, length)))
#define memory_start() ((void)0)
