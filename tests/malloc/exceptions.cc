// Runs out of memory in every way that C++ has, and then allocates as usual.
#include <cstdint>
#include <new>
#include <stdexcept>
#include <string>

#include "tests/malloc/support.h"

static int handler_calls;

static void give_up_at_third_call()
{
    if (++handler_calls == 3)
        throw std::bad_alloc();
}

template <typename... Arguments> static bool throws(Arguments... arguments)
{
    handler_calls = 0;
    try {
        operator delete(used(operator new(opaque(SIZE_MAX / 4), arguments...)), arguments...);
    } catch (const std::bad_alloc &) {
        return true;
    }
    return false;
}

extern "C" [[gnu::noinline]] void after_exceptions()
{
    for (int i = 0; i < 10; i++)
        operator delete(used(operator new(80)));
}

int main()
{
    REQUIRE(throws());
    REQUIRE(throws(std::align_val_t{64}));
    REQUIRE(!throws(std::nothrow));
    std::set_new_handler(give_up_at_third_call);
    REQUIRE(throws() && handler_calls == 3);
    REQUIRE(!throws(std::nothrow) && handler_calls == 3);
    try {
        throw std::runtime_error(std::string(100, 'x'));
    } catch (const std::exception &) {
        after_exceptions();
    }
}
