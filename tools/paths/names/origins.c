#include "tools/paths/names/origins.h"

#include "base/path_notation.h"
#include "tools/paths/names/dwarf_index.h"
#include "tools/support/memory.h"
#include "tools/symbols/display_name.h"

#include <stdlib.h>
#include <string.h>

static const char mapped_memory[] = "mapped memory";

/* The origin with this key, which has no label if it is new. */
static struct root_origin *find_or_add(struct origins *origins, enum root_kind kind, pid_t thread,
                                       uint64_t place, uint64_t detail)
{
    const uint64_t key[] = {kind, thread, place, detail};
    uint32_t number = intern(&origins->keys, key, sizeof key);
    GROW(origins->known, origins->known_capacity, number + 1);
    return &origins->known[number];
}

/* Compilers number the static variables of C functions, or put the function's name before them. */
static const char *variable_label(struct debug_modules *modules, const char *symbol)
{
    char *name = display_name_from_symbol(symbol), *dot = strrchr(name, '.');
    if (dot && dot > name && dot[1 + strspn(dot + 1, "0123456789")] == '\0')
        *dot = '\0';
    const char *label = type_label(modules, name);
    free(name);
    return label;
}

/* `thread` is NULL for a global. Returns an origin with no label if no symbol covers the place. */
static struct root_origin in_variable(struct origins *origins, struct debug_module *module,
                                      uint64_t place, const struct target_thread *thread)
{
    struct debug_modules *modules = origins->types->modules;
    struct symtab_extent extent;
    const char *symbol =
        symtab_find_extent(thread ? &module->tls_objects : &module->objects, place, &extent);
    if (!symbol)
        return (struct root_origin){0};
    struct root_origin *known =
        find_or_add(origins, thread ? ROOT_TLS : ROOT_GLOBAL, thread ? thread->id : 0, extent.start,
                    module->mapped->span.start);
    if (!known->label) {
        const char *name = variable_label(modules, symbol);
        const char *in = module_is_program(module->mapped) ? "" : " in ";
        const char *library =
            module_is_program(module->mapped) ? "" : basename(module->mapped->path);
        known->label =
            debug_modules_keep(modules, thread ? must_format("thread-local %s%s%s of \"%s\"", name,
                                                             in, library, thread->name)
                                               : must_format("global %s%s%s", name, in, library));
        Dwarf_Die die;
        if (dwarf_index_variable(module, extent.start, thread, &die))
            known->type = type_of(origins->types, module, &die);
        known->meaning = extent.bytes > WORD_BYTES ? OFFSET_IN_VARIABLE : OFFSET_MEANS_NOTHING;
    }
    known->offset = place - extent.start;
    return *known;
}

static struct root_origin plain(struct origins *origins, char *label)
{
    return (struct root_origin){.label = debug_modules_keep(origins->types->modules, label)};
}

static const char *path_if_stripped(const struct debug_module *module)
{
    return module && !module->debuginfo ? module->mapped->path : NULL;
}

static struct root_origin in_module(struct origins *origins, uint64_t address)
{
    struct debug_module *module = debug_modules_at(origins->types->modules, address);
    if (!module)
        return (struct root_origin){.label = mapped_memory};
    struct root_origin origin = in_variable(origins, module, address - module->bias, NULL);
    if (!origin.label) {
        origin = plain(origins, must_format("data of %s", basename(module->mapped->path)));
        origin.offset = address - module->bias;
        origin.meaning = OFFSET_IN_MODULE;
    }
    origin.address = address;
    origin.stripped_module = path_if_stripped(module);
    return origin;
}

static struct root_origin in_tls(struct origins *origins, const struct target_thread *thread,
                                 uint64_t address)
{
    uint64_t offset;
    struct debug_module *module = thread_locals_find(
        origins->types->modules, thread->registers.thread_pointer, address, &offset);
    if (!module)
        return plain(origins, must_format("TLS of \"%s\"", thread->name));
    struct root_origin origin = in_variable(origins, module, offset, thread);
    if (!origin.label) {
        origin = plain(origins, must_format("TLS of \"%s\" in %s", thread->name,
                                            basename(module->mapped->path)));
        origin.offset = offset;
        origin.meaning = OFFSET_IN_MODULE;
    }
    origin.address = address;
    origin.stripped_module = path_if_stripped(module);
    return origin;
}

static const struct locals *locals_of(struct origins *origins, const struct root_group *root)
{
    size_t count = origins->thread_ids.count;
    uint32_t number = intern(&origins->thread_ids, &root->thread->id, sizeof root->thread->id);
    GROW(origins->threads, origins->thread_capacity, number + 1);
    if (number == count)
        locals_list(&origins->threads[number], origins->types, &root->thread->registers);
    return &origins->threads[number];
}

static struct root_origin in_stack(struct origins *origins, const struct root_group *root,
                                   uint64_t address, uint64_t pointer)
{
    uint64_t offset;
    struct root_origin *known =
        find_or_add(origins, ROOT_STACK, root->thread->id, address, pointer);
    if (known->label)
        return *known;
    const struct local *local =
        locals_find(locals_of(origins, root), origins->types->modules, address, pointer, &offset);
    const char *thread = root->thread->name;
    if (!local)
        *known =
            plain(origins, must_format("%s of \"%s\"", address ? "stack" : "register", thread));
    else if (!local->name)
        *known = plain(origins, must_format("stack of \"%s\"" PATH_ARROW "frame of %s", thread,
                                            local->function));
    else
        *known = plain(origins, must_format("stack of \"%s\"" PATH_ARROW "%s in %s", thread,
                                            local->name, local->function));
    known->type = local ? local->type : NULL;
    known->offset = offset;
    known->address = local && local->address ? local->address + offset : 0;
    struct debug_modules *modules = origins->types->modules;
    const struct module *program = modules->target->modules->program;
    known->stripped_module =
        path_if_stripped(program ? debug_modules_at(modules, program->span.start) : NULL);
    return *known;
}

struct root_origin origins_find(struct origins *origins, const struct root_group *group,
                                uint64_t address, uint64_t pointer)
{
    switch (group->kind) {
    case ROOT_TLS:
        return in_tls(origins, group->thread, address);
    case ROOT_STACK:
    case ROOT_REGISTER:
        return in_stack(origins, group, address, pointer);
    case ROOT_EPOLL:
        return plain(origins, must_strdup("data of an epoll event"));
    case ROOT_KERNEL:
        return plain(origins, must_strdup("timer or signal stack"));
    case ROOT_MAPPING:
        return (struct root_origin){.label = mapped_memory};
    case ROOT_UNCOLLECTABLE:
        return plain(origins, must_strdup("uncollectable block"));
    default:
        return in_module(origins, address);
    }
}

void origins_free(struct origins *origins)
{
    for (size_t i = 0; i < origins->thread_ids.count; i++)
        free(origins->threads[i].items);
    free(origins->threads);
    free(origins->known);
    interner_free(&origins->keys);
    interner_free(&origins->thread_ids);
}
