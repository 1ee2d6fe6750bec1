/* Stands in for libgc's allocators, and samples what they return.
 *
 * A block counts as its size in the heap, as in libgc's own total. Programs that allocate inline
 * take whole free lists; those blocks count when the list is taken.
 */
#include "runtime/adapters/boehm/boehm_sampling.h"
#include "runtime/adapters/boehm/real_libgc.h"

/* Another library's constructor may call before ours has run. */
static inline void find_libgc(void)
{
    if (__builtin_expect(!atomic_load_explicit(&libgc.found, memory_order_acquire), 0))
        libgc_find();
}

static const char *kind_name(int kind)
{
    static const char *const names[] = {"atomic", "normal", "uncollectable"};
    return (size_t)kind < sizeof names / sizeof *names ? names[kind] : "custom";
}

static inline void count_words(void *block, uint64_t words, const char *type, const void *caller)
{
    if (!source_skip(&boehm_sampler, words))
        boehm_sample(block, words, type, caller);
}

static inline uint64_t words_of(const void *block)
{
    return libgc.GC_size(block) / sizeof(void *);
}

static inline void count_block(void *block, const char *type, const void *caller)
{
    if (block && libgc_is_program(caller))
        count_words(block, words_of(block), type, caller);
}

/* The blocks of a list are of one size, and are linked through their first words. */
static void count_list(void *list, const char *type, const void *caller)
{
    if (!list || !libgc_is_program(caller))
        return;
    uint64_t words = words_of(list);
    for (void **block = list; block; block = *block)
        count_words(block, words, type, caller);
}

/* An aligned block may lie far inside the one that libgc knows. */
static void count_aligned(void *block, const void *caller)
{
    if (libgc_is_program(caller))
        count_block(libgc.GC_base(block), "normal", caller);
}

#define ALLOCATOR(name, type, parameters, ...)  \
    EXPORT void *name parameters;               \
    void *name parameters                       \
    {                                           \
        find_libgc();                           \
        void *result = libgc.name(__VA_ARGS__); \
        count_block(result, type, CALLER);      \
        return result;                          \
    }
#define OTHER(name, result, parameters) EXPORT result name parameters;
#include "runtime/adapters/boehm/libgc_functions.def"

void *GC_memalign(size_t alignment, size_t size)
{
    find_libgc();
    void *block = libgc.GC_memalign(alignment, size);
    count_aligned(block, CALLER);
    return block;
}

int GC_posix_memalign(void **block, size_t alignment, size_t size)
{
    find_libgc();
    int error = libgc.GC_posix_memalign(block, alignment, size);
    if (error == 0)
        count_aligned(*block, CALLER);
    return error;
}

void *GC_malloc_many(size_t size)
{
    find_libgc();
    void *list = libgc.GC_malloc_many(size);
    count_list(list, "normal", CALLER);
    return list;
}

void GC_generic_malloc_many(size_t size, int kind, void **list)
{
    find_libgc();
    libgc.GC_generic_malloc_many(size, kind, list);
    count_list(*list, kind_name(kind), CALLER);
}

/* The old block is taken out first: once libgc has freed it, another thread may get its address. */
void *GC_realloc(void *block, size_t size)
{
    find_libgc();
    sink_token token = live_samples_take_if_held(&boehm_live, block);
    void *result = libgc.GC_realloc(block, size);
    bool kept = result == block || (!result && size > 0);
    if (token && kept)
        boehm_track(block, token);
    else
        live_samples_report_death(&boehm_live, block, token);
    if (!kept)
        count_block(result, "resized", CALLER);
    return result;
}

void GC_free(void *block)
{
    find_libgc();
    live_samples_free(&boehm_live, block);
    libgc.GC_free(block);
}

/* libgc has room for one listener, so ours calls the program's. */
void GC_set_on_collection_event(libgc_listener listener)
{
    find_libgc();
    boehm_programs_listener = listener;
    if (!libgc.watched)
        libgc.GC_set_on_collection_event(listener);
}

libgc_listener GC_get_on_collection_event(void)
{
    return boehm_programs_listener;
}

void GC_register_has_static_roots_callback(libgc_root_filter filter)
{
    find_libgc();
    libgc_programs_root_filter = filter;
    if (!libgc.watched)
        libgc.GC_register_has_static_roots_callback(filter);
}
