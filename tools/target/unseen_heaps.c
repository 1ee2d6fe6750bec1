#include "tools/target/unseen_heaps.h"

#include "base/hash.h"
#include "tools/support/memory.h"

#include <stdlib.h>
#include <string.h>

/* A deleted file's inode is soon given to another, so the path and the size count too. */
static uint64_t identify(const struct module *module)
{
    const struct area *code = module->code;
    const uint64_t parts[] = {code->device, code->inode, code->span.end - code->span.start,
                              module_is_program(module)};
    uint64_t key = hash_bytes(module->path, strlen(module->path));
    for (size_t i = 0; i < LENGTH_OF(parts); i++)
        key = hash_number(key ^ parts[i]);
    return key;
}

static heap_set heaps_of_module(const struct module *module, struct map *known)
{
    uint64_t key = identify(module);
    heap_set set_plus_one = map_get(known, key);
    if (set_plus_one)
        return set_plus_one - 1;
    char *path = module_locate(module);
    struct binary binary;
    heap_set found = 0;
    if (path && binary_open(&binary, path) == NULL) {
        found = heap_signs_find(&binary, module_is_program(module));
        binary_close(&binary);
        map_set(known, key, found + 1);
    }
    free(path);
    return found;
}

static bool has_setting(const char *setting, void *pid)
{
    FILE *environment = proc_open_stream(*(pid_t *)pid, "environ");
    if (!environment)
        return false;
    char *entry = NULL;
    bool found = false;
    for (size_t capacity = 0; !found && getdelim(&entry, &capacity, '\0', environment) > 0;)
        found = strcmp(entry, setting) == 0;
    free(entry);
    fclose(environment);
    return found;
}

heap_set unseen_heaps_find(pid_t pid, struct map *known)
{
    struct modules *modules = modules_open(pid);
    if (!modules)
        return 0;
    heap_set found = 0;
    size_t libcs = 0;
    for (const struct module *it = modules->items; it < modules->items + modules->count; it++) {
        /* Without the program's own module, as when it is ending, its file would be misjudged. */
        if (!it->code || it->path[0] != '/' || !modules->program)
            continue;
        found |= heaps_of_module(it, known);
        libcs += strcmp(basename(it->path), "libc.so.6") == 0;
    }
    if (libcs > 1)
        found |= heap_set_of(&namespace_heap);
    found = heap_set_in_use(found, has_setting, &modules->pid);
    modules_close(modules);
    return found;
}

static void add_name(char **list, const char *name)
{
    if (*list && strstr(*list, name))
        return;
    char *longer = *list ? must_format("%s, %s", *list, name) : must_strdup(name);
    free(*list);
    *list = longer;
}

static void add_names(char **list, const struct module *module, const struct binary *binary)
{
    bool is_program = module_is_program(module);
    heap_set set = heap_signs_find(binary, is_program);
    for (const struct unseen_heap *heap; (heap = heap_set_take(&set));)
        if (!heap->is_allocator || !module->has_walked_malloc)
            add_name(list, heap->name);
    for (const struct language *const *each = languages; *each; each++)
        if ((*each)->collected_heap && binary_defines(binary, ".dynsym", (*each)->collector_symbol))
            add_name(list, (*each)->collected_heap);
    if (!is_program && !module->has_walked_malloc && !module_is_libc(module) &&
        module != module->list->loader && module != modules_memgc(module->list) &&
        binary_defines(binary, ".dynsym", "malloc")) {
        char *name = must_format("the heap of %s", basename(module->path));
        add_name(list, name);
        free(name);
    }
}

char *unseen_heaps_name(const struct modules *modules)
{
    char *list = NULL;
    for (const struct module *it = modules->items; it < modules->items + modules->count; it++) {
        char *path = it->code && it->path[0] == '/' ? module_locate(it) : NULL;
        struct binary binary;
        if (path && binary_open(&binary, path) == NULL) {
            add_names(&list, it, &binary);
            binary_close(&binary);
        }
        free(path);
    }
    return list;
}
