/* Reports to the sink as a statically linked libmemgc does: two blocks, of which one survives a
 * pause and is held by a root. */
#include "check.h"

#include "0.2.0/sink.h"
#include <time.h>

static __attribute__((noinline)) sink_token allocate(const struct sink *sink, const char *type)
{
    const struct sink_block block = {.size = sizeof block,
                                     .words = 9,
                                     .samples = 10,
                                     .heap = SINK_MINOR,
                                     .type = type,
                                     .caller = __builtin_return_address(0),
                                     .allocator = SINK_MEMGC};
    return sink->allocate(FENCED(block));
}

int main(void)
{
    const struct sink *sink = memgc_record_sink();
    CHECK(sink->size >= sizeof *sink && sink->rate() == 1 && sink->path_requests() == 0);
    sink_token kept = allocate(sink, "kept"), dropped = allocate(sink, "dropped");
    CHECK(kept && dropped);

    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    const struct sink_pause pause = {.size = sizeof pause,
                                     .kind = SINK_PAUSE_MINOR,
                                     .start_ns = now.tv_sec * UINT64_C(1000000000) + now.tv_nsec,
                                     .duration_ns = 1000,
                                     .promoted_words = 10,
                                     .cause = "released"};
    const struct sink_usage usage = {.size = sizeof usage, .owner = sink, .held_bytes = 4096};
    sink->collecting(true);
    sink->promote(kept);
    sink->release(dropped);
    sink->collecting(false);
    sink->pause(FENCED(pause));
    sink->usage(FENCED(usage));
    sink->paths_begin(sink);
    sink->path(kept, "root \"table\"");
    sink->paths_end(sink);
    return 0;
}
