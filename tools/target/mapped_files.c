#include "tools/target/mapped_files.h"

#include "base/hash.h"
#include "tools/target/modules.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static bool is_file_of_code(const struct module *module)
{
    return module->code && module->path[0] == '/';
}

static size_t count_of(const struct mapped_files *files)
{
    return MIN(files->added, MAPPED_FILES_CAPACITY);
}

static struct held_file *find_mapping(struct mapped_files *files, const struct area *code)
{
    for (size_t i = 0; i < count_of(files); i++) {
        if (files->files[i].inode == code->inode && files->files[i].device == code->device)
            return &files->files[i];
    }
    return NULL;
}

static uint64_t owner_key(pid_t pid, const char *path)
{
    return hash_bytes(path, strlen(path)) ^ hash_word(pid);
}

static void hold(struct mapped_files *files, pid_t pid, const struct module *module)
{
    const struct area *code = module->code;
    struct held_file *held = find_mapping(files, code);
    if (!held || elf_file_changed(&held->file)) {
        if (!held)
            held = &files->files[files->added++ % MAPPED_FILES_CAPACITY];
        elf_file_close(&held->file);
        *held = (struct held_file){.device = code->device, .inode = code->inode};
        module_open_file(module, &held->file);
        held->lacks_build_id = elf_file_build_id(&held->file).size == 0;
    }
    if (!held->lacks_build_id)
        return;
    enum { MAX_OWNERS = 1 << 16 }; /* all but the latest have long ended */
    if (files->by_owner.table.count >= MAX_OWNERS)
        map_free(&files->by_owner);
    map_set(&files->by_owner, owner_key(pid, module->path), held - files->files + 1);
}

void mapped_files_hold(struct mapped_files *files, pid_t pid)
{
    struct modules *modules = modules_open(pid);
    for (size_t i = 0; modules && i < modules->count; i++)
        if (is_file_of_code(&modules->items[i]))
            hold(files, pid, &modules->items[i]);
    modules_close(modules);
}

static bool take(struct elf_file *file, struct build_id id, struct elf_file *found)
{
    if (!file->elf || elf_file_changed(file) || !elf_file_is_build(file, id))
        return false;
    *found = *file;
    *file = (struct elf_file){.status.st_ino = found->status.st_ino};
    return true;
}

/* The address may be another module's by now, and without a build id only the path can tell. */
static bool may_be_module(const struct module *module, const char *path, struct build_id id)
{
    const struct area *code = module->code;
    if (id.size > 0 || code->is_deleted || strcmp(code->name, path) == 0)
        return true;
    struct stat status;
    char *rooted = proc_root_path(module->list->pid, path);
    bool same = stat(rooted, &status) == 0 && status.st_ino == code->inode;
    free(rooted);
    return same;
}

static void take_mapping(struct mapped_files *files, const struct module *module,
                         struct build_id id, struct elf_file *found)
{
    const struct area *code = module->code;
    struct held_file *held = find_mapping(files, code);
    if (held && take(&held->file, id, found))
        return;
    struct elf_file file;
    module_open_file(module, &file);
    if (!take(&file, id, found) && code->is_deleted && id.size == 0)
        found->status.st_ino = code->inode;
    elf_file_close(&file);
}

/* For a process that has ended, or has unloaded the module. */
static void take_unmapped(struct mapped_files *files, pid_t pid, const char *path,
                          struct build_id id, struct elf_file *found)
{
    if (id.size > 0) {
        for (size_t i = 0; i < count_of(files) && !found->elf; i++)
            take(&files->files[i].file, id, found);
        return;
    }
    uint32_t number = map_get(&files->by_owner, owner_key(pid, path));
    if (number == 0)
        return;
    struct elf_file *file = &files->files[number - 1].file;
    if (file->elf && strcmp(file->path, path) != 0) /* its place has gone to another */
        return;
    if (!take(file, id, found))
        found->status.st_ino = file->status.st_ino;
}

void mapped_files_take(struct mapped_files *files, pid_t pid, uint64_t address, const char *path,
                       struct build_id id, struct elf_file *found)
{
    *found = (struct elf_file){0};
    struct modules *modules = modules_open(pid);
    const struct module *module = modules ? modules_at(modules, address) : NULL;
    if (module && is_file_of_code(module) && may_be_module(module, path, id))
        take_mapping(files, module, id, found);
    modules_close(modules);

    if (!found->status.st_ino)
        take_unmapped(files, pid, path, id, found);
}
