// family COUNT: calls every entry point for 1,000 bytes, each from a site of its own. Prints how
// large the allocator makes each block, which memgc must not change.
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <malloc.h>
#include <new>

#include "tests/malloc/support.h"

constexpr size_t bytes = 1000;
constexpr size_t alignment = 256;
constexpr std::align_val_t aligned{alignment};
constexpr const std::nothrow_t &nothrow = std::nothrow;

// For posix_memalign().
static void *result;

// NAME, how to allocate, how to free `p`.
#define ENTRY_POINTS(X)                                                                          \
    X(malloc, malloc(bytes), free(p))                                                            \
    X(calloc, calloc(bytes / 4, 4), free(p))                                                     \
    X(realloc, realloc(used(nullptr), bytes), free(p))                                           \
    X(reallocarray, reallocarray(used(nullptr), bytes / 4, 4), free(p))                          \
    X(aligned_alloc, aligned_alloc(8, bytes), free(p))                                           \
    X(memalign, memalign(alignment, bytes), free(p))                                             \
    X(posix_memalign, posix_memalign(&result, alignment, bytes) ? nullptr : result, free(p))     \
    X(valloc, valloc(bytes), free(p))                                                            \
    X(new, operator new(bytes), operator delete(p))                                              \
    X(array, operator new[](bytes), operator delete[](p))                                        \
    X(sized, operator new(bytes), operator delete(p, bytes))                                     \
    X(sized_array, operator new[](bytes), operator delete[](p, bytes))                           \
    X(nothrow, operator new(bytes, nothrow), operator delete(p, nothrow))                        \
    X(nothrow_array, operator new[](bytes, nothrow), operator delete[](p, nothrow))              \
    X(aligned, operator new(bytes, aligned), operator delete(p, aligned))                        \
    X(aligned_array, operator new[](bytes, aligned), operator delete[](p, aligned))              \
    X(sized_aligned, operator new(bytes, aligned), operator delete(p, bytes, aligned))           \
    X(sized_aligned_array, operator new[](bytes, aligned), operator delete[](p, bytes, aligned)) \
    X(aligned_nothrow, operator new(bytes, aligned, nothrow),                                    \
                       operator delete(p, aligned, nothrow))                                     \
    X(aligned_nothrow_array, operator new[](bytes, aligned, nothrow),                            \
                             operator delete[](p, aligned, nothrow))

#define DEFINE_SITE(name, allocation, release)                           \
    extern "C" [[gnu::noinline]] void by_##name(long count)              \
    {                                                                    \
        for (long i = 0; i < count; i++) {                               \
            errno = EDOM;                                                \
            void *p = used(allocation);                                  \
            REQUIRE(p != nullptr);                                       \
            if (i == 0)                                                  \
                printf(#name " %zu %d\n", malloc_usable_size(p), errno); \
            errno = EDOM;                                                \
            release;                                                     \
            REQUIRE(errno == EDOM);                                      \
        }                                                                \
    }
ENTRY_POINTS(DEFINE_SITE)

int main(int argc, char **argv)
{
    long count = argc > 1 ? strtol(argv[1], nullptr, 10) : 0;
#define CALL_SITE(name, allocation, release) by_##name(count);
    ENTRY_POINTS(CALL_SITE)
}
