/* Asks the allocator how much memory it holds, and how much of that is free. */
#include "runtime/adapters/malloc/real_allocator.h"

#include <malloc.h>

/* At most one is set. mimalloc has no figure for its free memory. */
static struct mallinfo2 (*glibc_info)(void);
static int (*jemalloc_control)(const char *name, void *old, size_t *old_bytes, void *new,
                               size_t new_bytes);
static int (*tcmalloc_property)(const char *name, size_t *value);

void usage_start(void)
{
    if (real_allocator_function("gnu_get_libc_version"))
        glibc_info = real_allocator_function("mallinfo2");
    jemalloc_control = real_allocator_function("mallctl");
    tcmalloc_property = real_allocator_function("MallocExtension_GetNumericProperty");
}

static bool ask_glibc(size_t *held, size_t *used)
{
    struct mallinfo2 info = glibc_info();
    *held = info.arena + info.hblkhd;
    *used = info.uordblks + info.hblkhd;
    return true;
}

static bool ask_jemalloc(size_t *held, size_t *used)
{
    uint64_t epoch = 1; /* writing any value refreshes the figures */
    size_t bytes = sizeof *held;
    return jemalloc_control("epoch", NULL, NULL, &epoch, sizeof epoch) == 0 &&
           jemalloc_control("stats.resident", held, &bytes, NULL, 0) == 0 &&
           jemalloc_control("stats.allocated", used, &bytes, NULL, 0) == 0;
}

static bool ask_tcmalloc(size_t *held, size_t *used)
{
    return tcmalloc_property("generic.total_physical_bytes", held) &&
           tcmalloc_property("generic.current_allocated_bytes", used);
}

bool usage_read(struct sink_usage *usage)
{
    KEEP_ERRNO;
    size_t held = 0, used = 0;
    bool known = (glibc_info && ask_glibc(&held, &used)) ||
                 (jemalloc_control && ask_jemalloc(&held, &used)) ||
                 (tcmalloc_property && ask_tcmalloc(&held, &used));
    usage->held_bytes = held;
    usage->free_bytes = held > used ? held - used : 0;
    return known;
}
