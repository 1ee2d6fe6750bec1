/* Two builds with different FRAME_BYTES have their calls at the same addresses. */
#include <stddef.h>

#ifndef FRAME_BYTES
#define FRAME_BYTES 256
#endif

size_t plugin_call(size_t (*function)(void));

size_t plugin_call(size_t (*function)(void))
{
    char buffer[FRAME_BYTES];
    size_t result = function();
    __asm__ volatile("" : : "r"(buffer) : "memory");
    return result;
}
