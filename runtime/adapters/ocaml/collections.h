/* Fires the camlgc probes from the runtime's hooks, which a constructor sets.
 *
 * With counters.c, this is all of camlgc.o, so it needs nothing else of memgc.
 */
#ifndef RUNTIME_ADAPTERS_OCAML_COLLECTIONS_H
#define RUNTIME_ADAPTERS_OCAML_COLLECTIONS_H

#include "runtime/sink.h"

/* Both are called inside a hook, with camlgc_domain_slot(). A domain's pauses never overlap: what
 * the runtime begins during one is part of it. */
struct camlgc_listener {
    void (*pause_begins)(int slot);
    void (*pause_ends)(int slot, const struct sink_pause *pause);
};

/* Call it before the runtime starts. */
void camlgc_listen(const struct camlgc_listener *listener);

/* Whether this is an OCaml program, and one that has the hooks. */
bool camlgc_has_hooks(void);

#endif
