#include "tools/elf/gc_probes.h"

#include "tools/elf/probe_notes.h"

#include <stdlib.h>
#include <string.h>

bool gc_probes_present(const struct binary *binary)
{
    struct probe_sites found = probes_read(binary);
    bool present = false;
    for (size_t i = 0; i < found.count && !present; i++) {
        const char *provider = found.sites[i].provider;
        present = strcmp(provider, "memgc") == 0 || strcmp(provider, "camlgc") == 0;
    }
    free(found.sites);
    return present;
}
