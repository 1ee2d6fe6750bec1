/* The allocator that the program would use without us. Every call is passed on to the function of
 * the same name, with the same arguments, so the heap is laid out just as it would have been.
 */
#ifndef RUNTIME_ADAPTERS_MALLOC_REAL_ALLOCATOR_H
#define RUNTIME_ADAPTERS_MALLOC_REAL_ALLOCATOR_H

#include "runtime/adapters/adapter.h"

enum operator_name {
#define NEW(name) OPERATOR_##name,
#define ALIGNED_NEW NEW
#define DELETE NEW
#include "runtime/adapters/malloc/cxx_operators.def"
    OPERATOR_COUNT
};

struct cxx_operator {
    union {
        void *(*allocate)(size_t size, uintptr_t second, uintptr_t third);
        void (*release)(void *block, uintptr_t second, uintptr_t third);
    };
    /* It is no part of the allocator, so it does its work through the functions that we watch. */
    bool is_wrapper;
};

/* Written by real_allocator_find(), and only `free` may be called before that. When a function is
 * patched, its pointer moves to a copy of its first instructions. */
extern HIDDEN struct real_allocator {
    void *(*malloc)(size_t size);
    void (*free)(void *block);
    void *(*calloc)(size_t count, size_t size);
    void *(*realloc)(void *block, size_t size);
    void *(*reallocarray)(void *block, size_t count, size_t size);
    int (*posix_memalign)(void **block, size_t alignment, size_t size);
    void *(*aligned_alloc)(size_t alignment, size_t size);
    void *(*memalign)(size_t alignment, size_t size);
    void *(*valloc)(size_t size);
    void *(*pvalloc)(size_t size);
    struct cxx_operator operators[OPERATOR_COUNT];
    bool reallocarray_is_wrapper;
    bool found;
} real_allocator;

/* Keeps errno. The first call precedes any second thread, since starting one allocates. */
void real_allocator_find(void);

static inline void real_allocator_ensure(void)
{
    if (__builtin_expect(!real_allocator.found, 0))
        real_allocator_find();
}

/* Whether a return address lies in an `operator new`, in this library, or in an allocator's. */
bool real_allocator_is_entry_point(uintptr_t address);

/* Whether a call from there may come from deep inside the allocator, as when jemalloc has libc
 * start a thread while it holds its locks. glibc's own allocator does no such thing. */
bool real_allocator_may_be_nested(uintptr_t address);

/* Whether an address lies in an allocator, other than libc, whose blocks are sampled. */
bool real_allocator_holds(uintptr_t address);

/* For real_allocator_find(): looks up the functions of extensions.def. */
void extensions_find(void);
/* Whether an address lies in a library that has any of those. */
bool extensions_hold(uintptr_t address);

/* A function of the library that malloc() is in, or NULL. */
void *real_allocator_function(const char *name);

/* Lists the entries to patch, with the help of the next three. A NULL `wrapper` is the export. */
void patched_entries_list(void);
void patched_entries_add(const char *name, void *wrapper, void *pointer, bool only_frees);
void real_allocator_list_operators(void);
void extensions_list(void);

/* Called once, at start-up. */
void usage_start(void);

/* Returns false if the allocator does not say. This takes the allocator's locks, so the thread must
 * not be inside it. So it must not be called in an exit() from a signal handler. */
bool usage_read(struct sink_usage *usage);

#endif
