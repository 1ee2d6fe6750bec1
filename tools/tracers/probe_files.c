#include "tools/tracers/probe_files.h"

#include "tools/attach/preload.h"
#include "tools/elf/executable.h"
#include "tools/elf/probe_notes.h"
#include "tools/languages/language.h"
#include "tools/support/memory.h"
#include "tools/target/proc.h"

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
    files->files =
        must_grow(files->files, &files->capacity, files->count + 1, sizeof *files->files);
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

/* Only root may open the mapping itself, which is the one way to a library that was deleted. */
static void add_area(struct probe_files *files, pid_t pid, const struct area *area)
{
    char *mapped = proc_mapping_path(pid, area->start, area->end);
    char *rooted = proc_root_path(pid, area->name);
    struct probe_file *file = add(files, area->name);
    file->inode = area->inode;
    file->is_deleted = area->is_deleted;
    file->is_foreign = !proc_sees_same_file(pid, area->name);

    struct binary binary;
    if (binary_open(&binary, mapped) == NULL || binary_open(&binary, rooted) == NULL) {
        examine(files, file, &binary);
        binary_close(&binary);
    }
    free(rooted);
    free(mapped);
}

static bool is_known(const struct probe_files *files, const struct area *area)
{
    for (size_t i = 0; i < files->count; i++) {
        if (files->files[i].inode == area->inode && strcmp(files->files[i].path, area->name) == 0)
            return true;
    }
    return false;
}

/* The executable is mostly the lowest file, but not under every layout of the address space. */
static void put_executable_first(struct probe_files *files, pid_t pid)
{
    struct stat status;
    bool exists = proc_stat(pid, "exe", &status);
    for (size_t i = 0; exists && i < files->count; i++) {
        struct probe_file file = files->files[i];
        if (file.inode == status.st_ino) {
            files->files[i] = files->files[0];
            files->files[0] = file;
            break;
        }
    }
}

bool probe_files_read_process(struct probe_files *files, pid_t pid)
{
    bool is_there = false, is_first = files->count == 0;
    struct areas areas = areas_of_process(pid);
    for (struct area area; areas_next(&areas, &area); is_there = true) {
        if (area.is_executable && *area.name == '/' && !is_known(files, &area))
            add_area(files, pid, &area);
    }
    areas_close(&areas);
    if (is_first)
        put_executable_first(files, pid);
    return is_there;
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
