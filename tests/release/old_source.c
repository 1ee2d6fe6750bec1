/* Reports a block as libmemgc 0.1 does, without naming its allocator. */
#include "check.h"

#include "0.1.0/sink.h"

int main(void)
{
    const struct sink_block block = {.size = sizeof block, .words = 9, .samples = 10};
    for (int i = 0; i < 2; i++)
        CHECK(memgc_record_sink()->allocate(FENCED(block)) == 0);
    return 0;
}
