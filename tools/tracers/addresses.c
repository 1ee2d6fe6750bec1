#include "tools/tracers/addresses.h"

#include "tools/support/memory.h"
#include "tools/target/modules.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

struct addresses {
    pid_t pid;
    /* Older lists are kept, since a stack may be printed after its library was unloaded. */
    struct modules **lists;
    size_t count, capacity;
    time_t read_at;
    struct symbols *symbols;
};

/* `modules` may be NULL. */
static void add_list(struct addresses *addresses, struct modules *modules)
{
    if (modules != NULL)
        APPEND(addresses->lists, addresses->count, addresses->capacity, modules);
}

struct addresses *addresses_create(pid_t pid)
{
    struct addresses *addresses = must_alloc(1, sizeof *addresses);
    *addresses = (struct addresses){.pid = pid, .symbols = symbols_create(NULL)};
    add_list(addresses, modules_open(pid));
    return addresses;
}

void addresses_destroy(struct addresses *addresses)
{
    while (addresses->count > 0)
        modules_close(addresses->lists[--addresses->count]);
    free(addresses->lists);
    symbols_destroy(addresses->symbols);
    free(addresses);
}

static struct module *find_module(struct addresses *addresses, uint64_t address)
{
    struct module *module = NULL;
    for (size_t i = addresses->count; module == NULL && i-- > 0;)
        module = modules_at(addresses->lists[i], address);
    /* A library may have been loaded since. Broken stacks are full of wild addresses, though, so
     * the modules are listed at most once a second. */
    if (module != NULL || addresses->read_at == time(NULL))
        return module;
    addresses->read_at = time(NULL);
    struct modules *modules = modules_open(addresses->pid);
    if (modules != NULL && (module = modules_at(modules, address)) != NULL)
        add_list(addresses, modules);
    else
        modules_close(modules);
    return module;
}

const char *addresses_name(struct addresses *addresses, uint64_t address)
{
    struct module *module = find_module(addresses, address);
    uint64_t bias;
    if (module_elf(module, &bias) == NULL)
        return NULL;
    struct symbols_module *symbols = module_debug_symbols(module, addresses->symbols);
    struct symbols_frame frames[SYMBOLS_MAX_FRAMES];
    return frames[symbols_resolve(symbols, address - bias - 1, frames) - 1].function;
}

char *addresses_function(struct addresses *addresses, const char *frame)
{
    uint64_t address = addresses_parse(frame, NULL);
    const char *found = address != 0 ? addresses_name(addresses, address) : NULL;
    char *name = must_strdup(found != NULL ? found : frame);
    char *plus = strrchr(name, '+');
    if (plus != NULL && plus[1] != '\0' && plus[1 + strspn(plus + 1, "0123456789")] == '\0')
        *plus = '\0';
    return name;
}

uint64_t addresses_parse(const char *text, char **end)
{
    return strncmp(text, "0x", 2) == 0 ? strtoull(text, end, 16) : 0;
}
