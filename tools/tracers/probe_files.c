#include "tools/tracers/probe_files.h"

#include "tools/attach/preload.h"
#include "tools/elf/executable.h"
#include "tools/elf/probe_notes.h"
#include "tools/languages/language.h"
#include "tools/support/memory.h"
#include "tools/target/modules.h"

#include <stdlib.h>
#include <string.h>

static bool names_collector(const struct binary *binary)
{
    for (const struct language *const *each = languages; *each; each++)
        if ((*each)->collector_symbol && binary_names(binary, ".dynstr", (*each)->collector_symbol))
            return true;
    return false;
}

static struct probe_file *add(struct probe_files *files, const char *path)
{
    GROW(files->files, files->capacity, files->count + 1);
    struct probe_file *file = &files->files[files->count++];
    file->path = must_strdup(path);
    file->is_preload = strstr(path, PRELOAD_NAME) != NULL;
    return file;
}

static void examine(struct probe_files *files, struct probe_file *file, const struct binary *binary)
{
    file->has_probes = gc_probes_present(binary);
    files->probed_count += file->has_probes;
    files->has_preload |= file->is_preload && file->has_probes;
    files->has_collector |= !file->is_preload && names_collector(binary);

    struct probe_sites found = probes_read(binary);
    for (size_t i = 0; file->has_probes && i < found.count; i++) {
        file->has_samples |= strcmp(found.sites[i].name, "sample") == 0;
        file->has_deaths |= strcmp(found.sites[i].name, "sample_death") == 0;
    }
    free(found.sites);
}

static bool is_known(const struct probe_files *files, const struct area *code)
{
    for (size_t i = 0; i < files->count; i++) {
        if (files->files[i].inode == code->inode && strcmp(files->files[i].path, code->name) == 0)
            return true;
    }
    return false;
}

static void add_module(struct probe_files *files, const struct module *module)
{
    if (module->code == NULL || *module->path != '/' || is_known(files, module->code))
        return;
    struct probe_file *file = add(files, module->path);
    file->inode = module->code->inode;
    file->is_deleted = module->code->is_deleted;
    file->is_foreign = !proc_sees_same_file(module->list->pid, module->path);

    struct binary binary;
    char *path = module_locate(module);
    if (path != NULL && binary_open(&binary, path) == NULL) {
        examine(files, file, &binary);
        binary_close(&binary);
    }
    free(path);
}

bool probe_files_read_process(struct probe_files *files, pid_t pid)
{
    struct modules *modules = modules_open(pid);
    if (modules == NULL)
        return false;
    if (modules->program != NULL)
        add_module(files, modules->program);
    for (size_t i = 0; i < modules->count; i++)
        add_module(files, &modules->items[i]);
    modules_close(modules);
    return true;
}

static void add_binary(const struct binary *binary, void *files)
{
    examine(files, add(files, binary->path), binary);
}

void probe_files_read_path(struct probe_files *files, const char *path)
{
    struct binary binary;
    if (binary_open(&binary, path) != NULL)
        return;
    add_binary(&binary, files);
    binary_close(&binary);
}

void probe_files_read_command(struct probe_files *files, const char *command)
{
    char *path = executable_find(command);
    struct binary binary;
    if (binary_open(&binary, path) == NULL) {
        add_binary(&binary, files);
        if (!executable_is_foreign(&binary) && executable_obstacle(path) != OBSTACLE_MUSL)
            libraries_visit(&binary, add_binary, files);
        binary_close(&binary);
    }
    free(path);
}

void probe_files_clear(struct probe_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        free(files->files[i].path);
    free(files->files);
    *files = (struct probe_files){0};
}

bool probe_files_serve_alone(const struct probe_files *files, const struct script *script)
{
    for (size_t i = 0; i < files->count; i++) {
        const struct probe_file *file = &files->files[i];
        if (!file->is_preload && (script->needs_samples ? file->has_samples : file->has_probes))
            return true;
    }
    return false;
}

bool probe_files_serve(const struct probe_files *files, const struct script *script)
{
    return probe_files_serve_alone(files, script) ||
           (files->has_preload && (script->needs_samples || files->has_collector));
}
