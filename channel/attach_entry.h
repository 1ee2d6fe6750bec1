/* What memgc asks of its library in a process that was running already. It stops a thread there,
 * has it load the library, and has it call ATTACH_ENTRY with a `struct attach_request`. */
#ifndef CHANNEL_ATTACH_ENTRY_H
#define CHANNEL_ATTACH_ENTRY_H

#include "channel/handshake.h"

/* int (const struct attach_request *), which returns 0 or -errno: -EBUSY if a recording is under
 * way. A loaded library outlasts an upgrade of memgc, so the name changes if the struct or the
 * entry table does, or if a row of adapters.def moves. */
#define ATTACH_ENTRY "memgc_attach_3"

enum attach_action {
    ATTACH_PREPARE, /* fill in the table of entry_table.h */
    ATTACH_PROBE,   /* start the adapters, for the probes; memgc then patches the entries */
    ATTACH_RECORD,  /* the same, and join the recorder */
    ATTACH_LEAVE,   /* leave that recorder, and stop the adapters unless a tracer is attached */
};

struct attach_request {
    uint32_t action;
    uint32_t disabled_adapters;   /* see adapter_switches.h */
    struct invitation invitation; /* zeros for the probes alone */
};

#endif
