/* What memgc asks of its library in a process that was running already. It stops a thread there,
 * has it load the library, and has it call VISIT_FUNCTION with a `struct visit`. */
#ifndef CHANNEL_VISIT_H
#define CHANNEL_VISIT_H

#include "channel/handshake.h"

/* int (const struct visit *), which returns 0 or -errno: -EBUSY if a recording is under way. The
 * library outlasts an upgrade of memgc, so the name changes if the struct does. */
#define VISIT_FUNCTION "memgc_visit_1"

enum visit_action {
    VISIT_PROBE,  /* stand between the program and its allocators, for the probes */
    VISIT_RECORD, /* the same, and join the recorder */
    VISIT_LEAVE,  /* leave that recorder, and stand aside unless somebody else is watching */
};

struct visit {
    uint32_t action;
    uint32_t spares_python;
    struct invitation invitation; /* zeros for the probes alone */
};

#endif
