#include "tools/symbols/debug_files.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/hash.h"
#include "tools/support/memory.h"
#include "tools/target/proc.h"

struct build_id elf_file_build_id(const struct elf_file *file)
{
    const void *bytes = NULL;
    ssize_t size = file->elf ? dwelf_elf_gnu_build_id(file->elf, &bytes) : 0;
    return (struct build_id){bytes, size > 0 ? size : 0};
}

bool elf_file_is_build(const struct elf_file *file, struct build_id id)
{
    struct build_id own = elf_file_build_id(file);
    return id.size == 0 || (own.size == id.size && memcmp(own.bytes, id.bytes, id.size) == 0);
}

/* The path comes from a trace or from the program, and may name a pipe, or a device that acts when
 * it is opened. O_PATH pins what is there without opening it, so it cannot change after the check.
 */
static const char *open_regular(struct elf_file *file, const char *way)
{
    int pinned = open(way, O_PATH | O_CLOEXEC);
    if (pinned < 0)
        return strerror(errno);
    const char *problem = "it is not a regular file";
    if (fstat(pinned, &file->status) == 0 && S_ISREG(file->status.st_mode)) {
        char link[64];
        snprintf(link, sizeof link, "/proc/self/fd/%d", pinned);
        file->descriptor = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        if (file->descriptor < 0 && errno == ENOENT) /* there is no /proc */
            file->descriptor = open(way, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
        problem = file->descriptor < 0 ? strerror(errno) : NULL;
    }
    close(pinned);
    return problem;
}

/* Returns 0 if the file has been truncated, since reading its last page would then raise SIGBUS. */
static uint64_t hash_head(const struct elf_file *file)
{
    enum { HEAD_BYTES = 1024 };
    size_t size = 0;
    const char *bytes = elf_rawfile(file->elf, &size);
    if (!bytes)
        return 0;
    uintptr_t last_page = ((uintptr_t)bytes + size - 1) & -(uintptr_t)getpagesize();
    if (madvise((void *)last_page, 1, MADV_POPULATE_READ) != 0 && errno == EFAULT)
        return 0;
    return hash_bytes(bytes, MIN(size, HEAD_BYTES));
}

static const char *read_elf(struct elf_file *file)
{
    elf_version(EV_CURRENT);
    file->elf = elf_begin(file->descriptor, ELF_C_READ_MMAP_PRIVATE, NULL);
    if (elf_kind(file->elf) != ELF_K_ELF)
        return "it is not an ELF file";
    file->head_hash = hash_head(file);
    return NULL;
}

const char *elf_file_open_as(struct elf_file *file, const char *way, const char *path)
{
    *file = (struct elf_file){.path = must_strdup(path), .descriptor = -1};
    const char *problem = open_regular(file, way);
    if (!problem)
        problem = read_elf(file);
    if (problem)
        elf_file_close(file);
    return problem;
}

const char *elf_file_open(struct elf_file *file, const char *path, struct build_id id)
{
    /* realpath() would turn a path in another process's root into one in ours. */
    char *real = strncmp(path, "/proc/", strlen("/proc/")) == 0 && strstr(path, "/root/")
                     ? must_strdup(path)
                     : realpath(path, NULL);
    *file = (struct elf_file){0};
    const char *problem = real ? elf_file_open_as(file, real, real) : strerror(errno);
    free(real);
    if (problem || elf_file_is_build(file, id))
        return problem;
    elf_file_close(file);
    return "it has been replaced by another build";
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_dev == b->st_dev;
}

void elf_file_reopen(struct elf_file *file)
{
    struct elf_file again;
    if (!elf_file_open_as(&again, file->path, file->path) &&
        is_same_file(&again.status, &file->status)) {
        elf_file_close(file);
        *file = again;
    } else {
        elf_file_close(&again);
    }
}

void elf_file_detach(struct elf_file *file)
{
    if (!file->path || file->descriptor < 0)
        return;
    elf_cntl(file->elf, ELF_C_FDDONE);
    close(file->descriptor);
    file->descriptor = -1;
}

bool elf_file_changed(const struct elf_file *file)
{
    struct stat now;
    const struct stat *then = &file->status;
    if (!file->elf)
        return false;
    if (stat(file->path, &now) != 0 || !is_same_file(&now, then))
        return hash_head(file) != file->head_hash;
    return now.st_size != then->st_size || now.st_mtim.tv_sec != then->st_mtim.tv_sec ||
           now.st_mtim.tv_nsec != then->st_mtim.tv_nsec;
}

void elf_file_close(struct elf_file *file)
{
    elf_file_detach(file);
    elf_end(file->elf);
    free(file->path);
    memset(file, 0, sizeof *file);
}

const char *elf_file_section_name(const struct elf_file *file, Elf_Scn *section, GElf_Shdr *header)
{
    size_t names;
    if (!gelf_getshdr(section, header) || elf_getshdrstrndx(file->elf, &names) != 0)
        return "";
    const char *name = elf_strptr(file->elf, names, header->sh_name);
    return name ? name : "";
}

const Elf_Data *elf_file_section_data(const struct elf_file *file, const char *name)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (strcmp(elf_file_section_name(file, section, &header), name) == 0) {
            const Elf_Data *data = elf_getdata(section, NULL);
            return data && data->d_buf ? data : NULL;
        }
    }
    return NULL;
}

bool elf_file_has_dwarf(const struct elf_file *file)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        const char *name = elf_file_section_name(file, section, &header);
        if (strcmp(name, ".debug_info") == 0 || strcmp(name, ".zdebug_info") == 0)
            return header.sh_type != SHT_NOBITS;
    }
    return false;
}

/* Takes `path` over. */
static bool try_path(struct elf_file *file, char *path, struct build_id id)
{
    bool opened = !elf_file_open(file, path, id);
    free(path);
    return opened;
}

/* Steps *root to the next item of a list with colons, and returns its length, or 0 at the end. */
static int next_root(const char **root, int previous_length)
{
    *root += previous_length;
    *root += strspn(*root, ":");
    return strcspn(*root, ":");
}

static bool open_by_build_id(const char *roots, struct build_id id, struct elf_file *found)
{
    if (id.size < 2)
        return false;
    char *hex = must_alloc(id.size + 1, 2);
    for (size_t i = 0; i < id.size; i++)
        sprintf(hex + 2 * i, "%02x", id.bytes[i]);
    for (int length = 0; !found->elf && (length = next_root(&roots, length));)
        try_path(found, must_format("%.*s/.build-id/%.2s/%s.debug", length, roots, hex, hex + 2),
                 id);
    free(hex);
    return found->elf;
}

/* The CRC-32 of a debug link. zlib has it too, but is optional. */
static uint32_t checksum(const struct elf_file *file)
{
    uint32_t table[256];
    for (uint32_t i = 0; i < 256; i++) {
        table[i] = i;
        for (int bit = 0; bit < 8; bit++)
            table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xedb88320 : 0);
    }
    size_t size = 0;
    const char *bytes = elf_rawfile(file->elf, &size);
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++)
        crc = crc >> 8 ^ table[(crc ^ bytes[i]) & 0xff];
    return ~crc;
}

struct debug_link {
    const struct elf_file *stripped;
    struct build_id id;
    uint32_t checksum; /* stands in for a missing build id */
};

static bool try_link(const struct debug_link *link, char *path, struct elf_file *found)
{
    if (try_path(found, path, link->id) && (strcmp(found->path, link->stripped->path) == 0 ||
                                            (!link->id.size && checksum(found) != link->checksum)))
        elf_file_close(found);
    return found->elf;
}

static int folder_length(const struct elf_file *file)
{
    return strrchr(file->path, '/') - file->path;
}

/* Looks where gdb does. */
static bool open_by_link(const char *roots, const struct elf_file *stripped, struct build_id id,
                         struct elf_file *found)
{
    struct debug_link link = {.stripped = stripped, .id = id};
    const char *name = dwelf_elf_gnu_debuglink(stripped->elf, &link.checksum);
    const char *path = stripped->path;
    int folder = folder_length(stripped);
    if (!name)
        return false;
    if (!try_link(&link, must_format("%.*s/%s", folder, path, name), found))
        try_link(&link, must_format("%.*s/.debug/%s", folder, path, name), found);
    for (int length = 0; !found->elf && (length = next_root(&roots, length));)
        try_link(&link, must_format("%.*s%.*s/%s", length, roots, folder, path, name), found);
    return found->elf;
}

/* Takes `path` over. A copy of the stripped file has the right build id too, but tells no more. */
static bool try_copy(struct elf_file *found, char *path, struct build_id id)
{
    if (try_path(found, path, id) && !elf_file_has_dwarf(found) &&
        !elf_file_section_data(found, ".symtab"))
        elf_file_close(found);
    return found->elf;
}

/* For a folder into which the user has simply put the unstripped files, or their debug files. */
static bool open_by_name(const char *roots, const char *path, struct build_id id,
                         struct elf_file *found)
{
    const char *const names[] = {basename(path), path};
    for (int length = 0; id.size > 0 && (length = next_root(&roots, length));) {
        for (size_t i = 0; i < LENGTH_OF(names); i++) {
            if (try_copy(found, must_format("%.*s/%s.debug", length, roots, names[i]), id) ||
                try_copy(found, must_format("%.*s/%s", length, roots, names[i]), id))
                return true;
        }
    }
    return false;
}

/* A container has its own debug files, which can be reached while the process lives. */
static bool open_in_namespace(const struct elf_file *stripped, struct build_id id,
                              struct elf_file *found)
{
    char *root = proc_root_path(stripped->seen_by, "/usr/lib/debug");
    struct elf_file inside = *stripped;
    inside.path = proc_root_path(stripped->seen_by, stripped->path);
    if (!open_by_build_id(root, id, found) && open_by_link("", &inside, id, found) &&
        is_same_file(&found->status, &stripped->status))
        elf_file_close(found);
    free(inside.path);
    free(root);
    return found->elf;
}

/* libdebuginfod is loaded on demand: with libcurl, it would double the command's start-up time. */
struct debuginfod {
    void *handle;
    int (*find)(void *handle, const unsigned char *id, int id_size, char **path);
    void (*end)(void *handle);
};

static struct debuginfod *load_debuginfod(void)
{
    void *library = dlopen("libdebuginfod.so.1", RTLD_LAZY);
    if (!library)
        return NULL;
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    struct debuginfod client = {.find = dlsym(library, "debuginfod_find_debuginfo"),
                                .end = dlsym(library, "debuginfod_end")};
    if (!begin || !client.find || !client.end || !(client.handle = begin()))
        return NULL;
    return memcpy(must_alloc(1, sizeof client), &client, sizeof client);
}

static bool download(struct debug_search *search, struct build_id id, struct elf_file *found)
{
    if (!search->debuginfod || id.size == 0)
        return false;
    if (!search->client && !(search->client = load_debuginfod()))
        return search->debuginfod = false;
    char *path = NULL;
    int descriptor = search->client->find(search->client->handle, id.bytes, id.size, &path);
    if (descriptor < 0)
        return false;
    close(descriptor);
    return try_path(found, path, id);
}

bool debug_search_open(struct debug_search *search, const struct elf_file *stripped,
                       const char *path, struct build_id id, struct elf_file *found)
{
    return open_by_build_id(search->roots, id, found) ||
           (stripped->elf && open_by_link(search->roots, stripped, id, found)) ||
           (stripped->seen_by && open_in_namespace(stripped, id, found)) ||
           open_by_name(search->roots, path, id, found) || download(search, id, found);
}

bool debug_search_open_shared(struct debug_search *search, const struct elf_file *user,
                              const char *name, struct build_id id, struct elf_file *found)
{
    char *path = name[0] == '/' ? must_strdup(name)
                                : must_format("%.*s/%s", folder_length(user), user->path, name);
    return try_path(found, path, id) || open_by_build_id(search->roots, id, found) ||
           download(search, id, found);
}

void debug_search_end(struct debug_search *search)
{
    if (search->client)
        search->client->end(search->client->handle);
    free(search->client);
    free(search->roots);
}
