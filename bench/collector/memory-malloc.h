/* memory.h on malloc. The benchmarks fill in every field, so nothing is zeroed. */

enum { MUST_FREE = true };

typedef void allocator;

#define NEW(memory, type, length) ((void)(memory), malloc(bytes_of(type, length)))
#define memory_start() ((void)0)
#define memory_attach() NULL
#define memory_detach(memory) ((void)0)
#define memory_stop() ((void)0)
