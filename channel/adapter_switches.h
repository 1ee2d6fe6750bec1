/* How the command turns adapters off: by a mask with a bit for each row of adapters.def when it
 * attaches, and through the environment when it starts the program. */
#ifndef CHANNEL_ADAPTER_SWITCHES_H
#define CHANNEL_ADAPTER_SWITCHES_H

#include <stddef.h>

enum adapter_number {
#define ADAPTER(name) ADAPTER_##name,
#define OPTIONAL_ADAPTER(name, ...) ADAPTER(name)
#include "runtime/adapters/adapters.def"
    ADAPTER_COUNT
};

_Static_assert(ADAPTER_COUNT <= 32, "a mask has 32 bits");

/* The variable that turns the adapter off if it is 0, or NULL if the adapter is always on. */
static inline const char *adapter_variable(enum adapter_number adapter)
{
    static const char *const variables[] = {
#define ADAPTER(name) NULL,
#define OPTIONAL_ADAPTER(name, variable, help) variable,
#include "runtime/adapters/adapters.def"
    };
    return variables[adapter];
}

#endif
