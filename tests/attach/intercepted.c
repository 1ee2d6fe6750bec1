/* intercepted PID: succeeds if a word of some other module's file-backed data points into the code
 * of memgc's library at a function that stands in for the allocator's. */
#include "tools/target/modules.h"

#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    struct modules *modules = argc == 2 ? modules_open((pid_t)strtol(argv[1], NULL, 10)) : NULL;
    if (!modules)
        return 2;
    struct module *library = modules_named(modules, "libmemgc-preload");
    if (!library)
        library = modules_named(modules, "memfd:libmemgc-preload");
    uint64_t ours[] = {module_symbol(library, "malloc"), module_symbol(library, "free")}, word;
    bool found = false;
    for (size_t i = 0; library && i < modules->mappings.count; i++) {
        const struct area *area = &modules->mappings.items[i];
        if (area->name[0] != '/' || area->is_executable || area->is_shared ||
            area->span.end - area->span.start > 64 * 1024 || strstr(area->name, "libmemgc-preload"))
            continue;
        for (uint64_t at = area->span.start; at < area->span.end; at += sizeof word)
            found |= proc_read(modules->pid, at, &word, sizeof word) &&
                     (word == ours[0] || word == ours[1]);
    }
    modules_close(modules);
    return !found;
}
