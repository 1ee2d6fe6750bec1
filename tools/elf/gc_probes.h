/* The probes that memgc's scripts attach to. */
#ifndef TOOLS_ELF_GC_PROBES_H
#define TOOLS_ELF_GC_PROBES_H

#include "tools/elf/binary.h"

/* Whether the file itself has a probe of the provider memgc or camlgc. */
bool gc_probes_present(const struct binary *binary);

#endif
