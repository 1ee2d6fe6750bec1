/* Names the addresses that bpftrace could not. It looks a stack up through the thread that had it,
 * as it prints, so it fails for any thread or process that has ended by then.
 */
#include "tools/tracers/tracer.h"

#include "tools/support/memory.h"
#include "tools/symbols/symbols.h"

#include <elfutils/libdwfl.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

struct addresses {
    pid_t pid;
    Dwfl *maps;
    time_t read_at;
    struct symbols *symbols;
};

static void read_maps(struct addresses *addresses)
{
    dwfl_report_begin_add(addresses->maps);
    dwfl_linux_proc_report(addresses->maps, addresses->pid);
    dwfl_report_end(addresses->maps, NULL, NULL);
    addresses->read_at = time(NULL);
}

struct addresses *addresses_create(pid_t pid)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf};
    struct addresses *addresses = must_alloc(1, sizeof *addresses);
    *addresses = (struct addresses){pid, must(dwfl_begin(&callbacks)), 0, symbols_create(NULL)};
    read_maps(addresses);
    addresses->read_at = 0;
    return addresses;
}

void addresses_destroy(struct addresses *addresses)
{
    dwfl_end(addresses->maps);
    symbols_destroy(addresses->symbols);
    free(addresses);
}

/* libdwfl gives an address that lies past a module's end to that module. */
static Dwfl_Module *module_at(const struct addresses *addresses, uint64_t address)
{
    Dwfl_Module *module = dwfl_addrmodule(addresses->maps, address);
    Dwarf_Addr start = 0, end = 0;
    dwfl_module_info(module, NULL, &start, &end, NULL, NULL, NULL, NULL);
    return start <= address && address < end ? module : NULL;
}

const char *addresses_name(struct addresses *addresses, uint64_t address)
{
    /* A library may have been loaded since. Broken stacks are full of wild addresses, though, so
     * the maps are read at most once a second. */
    if (module_at(addresses, address) == NULL && addresses->read_at != time(NULL))
        read_maps(addresses);

    Dwfl_Module *mapped = module_at(addresses, address);
    GElf_Addr bias;
    if (mapped == NULL || dwfl_module_getelf(mapped, &bias) == NULL)
        return NULL;
    const char *path = dwfl_module_info(mapped, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
    struct symbols_module *module = symbols_module(addresses->symbols, path, NULL, 0);
    struct symbols_frame frames[SYMBOLS_MAX_FRAMES];
    return frames[symbols_resolve(module, address - bias - 1, frames) - 1].function;
}

uint64_t addresses_parse(const char *text, char **end)
{
    return strncmp(text, "0x", 2) == 0 ? strtoull(text, end, 16) : 0;
}
