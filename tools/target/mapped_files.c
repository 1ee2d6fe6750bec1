#include "tools/target/mapped_files.h"

#include "base/hash.h"
#include "tools/support/memory.h"
#include "tools/target/proc.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Steps through a process's mappings of code. */
struct maps {
    pid_t pid;
    struct areas areas;
    struct area area;
};

static struct maps maps_open(pid_t pid)
{
    return (struct maps){.pid = pid, .areas = areas_of_process(pid)};
}

static bool maps_next(struct maps *maps)
{
    while (areas_next(&maps->areas, &maps->area)) {
        if (maps->area.is_executable && maps->area.name[0] == '/')
            return true;
    }
    return false;
}

/* Takes `way` over. Devices are not compared, as btrfs and overlayfs give the map another one. */
static bool try_way(const struct maps *maps, char *way, struct elf_file *file)
{
    struct stat status;
    if (stat(way, &status) == 0 && status.st_ino == maps->area.inode)
        elf_file_open_as(file, way, maps->area.name);
    free(way);
    return file->elf;
}

/* A module that was never on disk is loaded from a descriptor, which the program often keeps. */
static void try_descriptors(const struct maps *maps, struct elf_file *file)
{
    char *path = proc_path(maps->pid, "fd");
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && !file->elf && (entry = readdir(folder));) {
        /* The link's text is read first, since stat() can block on a remote file. */
        char target[PATH_MAX] = "";
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) > 0 &&
            strncmp(target, maps->area.name, strlen(maps->area.name)) == 0)
            try_way(maps, must_format("%s/%s", path, entry->d_name), file);
    }
    if (folder)
        closedir(folder);
    free(path);
}

/* map_files always leads to the right file, but only root may follow it. */
static void open_mapping(const struct maps *maps, struct elf_file *file)
{
    pid_t pid = maps->pid;
    if (!maps->area.is_deleted && try_way(maps, must_strdup(maps->area.name), file))
        return;
    char *link = proc_mapping_path(pid, maps->area.start, maps->area.end);
    elf_file_open_as(file, link, maps->area.name);
    free(link);
    if (!file->elf && !try_way(maps, proc_root_path(pid, maps->area.name), file) &&
        !try_way(maps, proc_path(pid, "exe"), file) && maps->area.is_deleted)
        try_descriptors(maps, file);
    if (file->elf && !maps->area.is_deleted)
        file->seen_by = pid;
}

static size_t count_of(const struct mapped_files *files)
{
    return MIN(files->added, MAPPED_FILES_CAPACITY);
}

static struct waiting_file *find_mapping(struct mapped_files *files, const struct maps *maps)
{
    for (size_t i = 0; i < count_of(files); i++) {
        if (files->files[i].inode == maps->area.inode &&
            files->files[i].device == maps->area.device)
            return &files->files[i];
    }
    return NULL;
}

static uint64_t owner_key(pid_t pid, const char *path)
{
    return hash_bytes(path, strlen(path)) ^ hash_word(pid);
}

static void note_owner(struct mapped_files *files, const struct maps *maps,
                       const struct waiting_file *waiting)
{
    enum { MAX_OWNERS = 1 << 16 }; /* all but the latest have long ended */
    if (files->by_owner.table.count >= MAX_OWNERS)
        map_free(&files->by_owner);
    map_set(&files->by_owner, owner_key(maps->pid, maps->area.name), waiting - files->files + 1);
}

void mapped_files_hold(struct mapped_files *files, pid_t pid)
{
    struct maps maps = maps_open(pid);
    while (maps_next(&maps)) {
        struct waiting_file *waiting = find_mapping(files, &maps);
        if (!waiting || elf_file_changed(&waiting->file)) {
            if (!waiting)
                waiting = &files->files[files->added++ % MAPPED_FILES_CAPACITY];
            elf_file_close(&waiting->file);
            *waiting = (struct waiting_file){.device = maps.area.device, .inode = maps.area.inode};
            open_mapping(&maps, &waiting->file);
            elf_file_detach(&waiting->file);
            waiting->lacks_build_id = elf_file_build_id(&waiting->file).size == 0;
        }
        if (waiting->lacks_build_id)
            note_owner(files, &maps, waiting);
    }
    areas_close(&maps.areas);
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
static bool may_be_module(const struct maps *maps, const char *path, struct build_id id)
{
    if (id.size > 0 || maps->area.is_deleted || strcmp(maps->area.name, path) == 0)
        return true;
    struct stat status;
    char *way = proc_root_path(maps->pid, path);
    bool same = stat(way, &status) == 0 && status.st_ino == maps->area.inode;
    free(way);
    return same;
}

static void take_mapping(struct mapped_files *files, const struct maps *maps, struct build_id id,
                         struct elf_file *found)
{
    struct waiting_file *waiting = find_mapping(files, maps);
    if (waiting && take(&waiting->file, id, found))
        return;
    struct elf_file file = {0};
    open_mapping(maps, &file);
    elf_file_detach(&file);
    if (!take(&file, id, found) && maps->area.is_deleted && id.size == 0)
        found->status.st_ino = maps->area.inode;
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
    struct maps maps = maps_open(pid);
    while (maps_next(&maps) && maps.area.start <= address) {
        if (address < maps.area.end && may_be_module(&maps, path, id))
            take_mapping(files, &maps, id, found);
    }
    areas_close(&maps.areas);

    if (!found->status.st_ino)
        take_unmapped(files, pid, path, id, found);
}
