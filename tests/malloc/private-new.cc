// A plug-in with operators of its own, for a program that knows no C++.
#include <new>

#include "tests/malloc/support.h"

static int blocks_made;

void *operator new(size_t size)
{
    blocks_made++;
    return used(malloc(size));
}

void operator delete(void *block) noexcept
{
    free(block);
}

void operator delete(void *block, size_t /*size*/) noexcept
{
    free(block);
}

// The runtime's array form calls the plain one above.
extern "C" void plugin_run()
{
    int before = blocks_made;
    operator delete[](used(operator new[](800)));
    REQUIRE(blocks_made == before + 1);
}
