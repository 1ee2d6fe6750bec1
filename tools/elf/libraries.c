/* The search follows ld.so(8): DT_RPATH of the file and of those that brought it in, unless it has
 * DT_RUNPATH; LD_LIBRARY_PATH; DT_RUNPATH; the cache; the system's folders. */
#include "tools/elf/executable.h"

#include "tools/support/memory.h"
#include "tools/support/message.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define CACHE_MAGIC "glibc-ld.so.cache1.1"

struct cache_header {
    char magic[sizeof CACHE_MAGIC - 1];
    uint32_t count;
    uint32_t unused[6];
};

/* Strings are given as offsets from the header. */
struct cache_entry {
    uint32_t flags;
    uint32_t name;
    uint32_t path;
    uint32_t unused;
    uint64_t hardware; /* not 0 for a variant that needs a newer processor */
};

/* /etc/ld.so.cache, where ldconfig lists the installed libraries. Empty if there is none. */
struct loader_cache {
    char *bytes;
    size_t size;
};

static struct loader_cache loader_cache_read(void)
{
    struct loader_cache cache = {0};
    FILE *file = fopen("/etc/ld.so.cache", "re");
    if (!file)
        return cache;
    struct stat status;
    if (fstat(fileno(file), &status) == 0) {
        /* The spare zero ends any string. */
        cache.bytes = must_alloc(status.st_size + 1, 1);
        cache.size = fread(cache.bytes, 1, status.st_size, file);
    }
    fclose(file);
    return cache;
}

/* The next path for a library's name, or NULL. `position` starts at 0. A name has one path for each
 * kind of machine. */
static const char *loader_cache_next(const struct loader_cache *cache, const char *name,
                                     size_t *position)
{
    /* Before glibc 2.32, a table in an older format comes first. */
    struct cache_header header;
    const char *start =
        cache->bytes ? memmem(cache->bytes, cache->size, CACHE_MAGIC, sizeof header.magic) : NULL;
    size_t size = start ? cache->size - (start - cache->bytes) : 0;
    if (size < sizeof header)
        return NULL;
    memcpy(&header, start, sizeof header);

    struct cache_entry entry;
    if (header.count > (size - sizeof header) / sizeof entry)
        return NULL;
    while (*position < header.count) {
        memcpy(&entry, start + sizeof header + (*position)++ * sizeof entry, sizeof entry);
        if (entry.name < size && entry.path < size && entry.hardware == 0 &&
            strcmp(start + entry.name, name) == 0)
            return start + entry.path;
    }
    return NULL;
}

struct object {
    struct binary binary; /* `elf` is NULL for a library that was not found */
    const char *name;     /* as its parent asked for it */
    const struct object *parent;
    struct object *next;
};

struct library_search {
    struct object *first; /* the program */
    struct object *last;
    struct loader_cache cache;
};

/* The string of the `index`th dynamic entry with this tag, or NULL. */
static const char *dynamic_string(const struct object *object, int64_t tag, size_t index)
{
    Elf *elf = object->binary.elf;
    GElf_Shdr header;
    Elf_Scn *section = elf ? binary_next_section(elf, NULL, ".dynamic", &header) : NULL;
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    if (!data || !data->d_buf)
        return NULL;
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(data, i, &entry) && entry.d_tag != DT_NULL; i++)
        if (entry.d_tag == tag && index-- == 0)
            return elf_strptr(elf, header.sh_link, entry.d_un.d_val);
    return NULL;
}

/* Like the loader, this passes over a file that was built for another machine. */
static bool try_file(struct object *object, const char *path)
{
    if (binary_open(&object->binary, path) != NULL)
        return false;
    const GElf_Ehdr *found = &object->binary.header;
    const GElf_Ehdr *wanted = &object->parent->binary.header;
    if (found->e_machine == wanted->e_machine &&
        found->e_ident[EI_CLASS] == wanted->e_ident[EI_CLASS])
        return true;
    binary_close(&object->binary);
    return false;
}

static char *expand_origin(const char *path, const struct object *owner)
{
    static const char *const spellings[] = {"$ORIGIN", "${ORIGIN}"};
    const char *file = owner->binary.path;
    const char *slash = strrchr(file, '/');
    for (size_t i = 0; slash && i < LENGTH_OF(spellings); i++) {
        const char *at = strstr(path, spellings[i]);
        if (at)
            return must_format("%.*s%.*s%s", (int)(at - path), path, (int)(slash - file), file,
                               at + strlen(spellings[i]));
    }
    return must_strdup(path);
}

static bool try_folders(struct object *object, const char *folders, const struct object *owner)
{
    if (!folders || !*folders)
        return false;
    char *list = must_strdup(folders);
    bool found = false;
    for (char *rest = list, *entry; !found && (entry = strsep(&rest, ":"));) {
        char *folder = expand_origin(*entry ? entry : ".", owner);
        char *path = must_format("%s/%s", folder, object->name);
        found = try_file(object, path);
        free(path);
        free(folder);
    }
    free(list);
    return found;
}

static bool try_rpaths(struct object *object)
{
    if (dynamic_string(object->parent, DT_RUNPATH, 0))
        return false;
    for (const struct object *owner = object->parent; owner; owner = owner->parent)
        if (!dynamic_string(owner, DT_RUNPATH, 0) &&
            try_folders(object, dynamic_string(owner, DT_RPATH, 0), owner))
            return true;
    return false;
}

static bool try_cache(struct object *object, const struct loader_cache *cache)
{
    const char *path;
    for (size_t position = 0; (path = loader_cache_next(cache, object->name, &position));)
        if (try_file(object, path))
            return true;
    return false;
}

static bool find(struct object *object, const struct library_search *search)
{
    const struct object *parent = object->parent;
    if (strchr(object->name, '/')) {
        char *path = expand_origin(object->name, parent);
        bool found = try_file(object, path);
        free(path);
        return found;
    }
    return try_rpaths(object) || try_folders(object, getenv("LD_LIBRARY_PATH"), search->first) ||
           try_folders(object, dynamic_string(parent, DT_RUNPATH, 0), parent) ||
           try_cache(object, &search->cache) ||
           try_folders(object, "/lib64:/usr/lib64:/lib:/usr/lib", parent);
}

static bool is_known(const struct library_search *search, const char *name, const char *path)
{
    for (const struct object *object = search->first; object; object = object->next)
        if ((name && object->name && strcmp(object->name, name) == 0) ||
            (path && object->binary.path && strcmp(object->binary.path, path) == 0))
            return true;
    return false;
}

static void add_library(struct library_search *search, const struct object *parent,
                        const char *name)
{
    if (is_known(search, name, NULL))
        return;
    struct object *object = must_alloc(1, sizeof *object);
    *object = (struct object){.binary.fd = -1, .name = name, .parent = parent};
    if (find(object, search) && is_known(search, NULL, object->binary.path)) {
        binary_close(&object->binary);
        free(object);
        return;
    }
    search->last->next = object;
    search->last = object;
}

void libraries_visit(const struct binary *program,
                     void (*visit)(const struct binary *library, void *context), void *context)
{
    struct object root = {.binary = *program};
    struct library_search search = {.first = &root, .last = &root, .cache = loader_cache_read()};
    for (const struct object *object = &root; object; object = object->next) {
        const char *name;
        for (size_t i = 0; (name = dynamic_string(object, DT_NEEDED, i)); i++)
            add_library(&search, object, name);
    }
    free(search.cache.bytes);

    /* A name lies in its parent's memory, so nothing is closed until all have been visited. */
    for (const struct object *object = root.next; object; object = object->next)
        if (object->binary.elf)
            visit(&object->binary, context);
        else
            cli_warning("cannot find the library %s; add its folder to LD_LIBRARY_PATH",
                        object->name);
    for (struct object *object = root.next, *next; object; object = next) {
        next = object->next;
        binary_close(&object->binary);
        free(object);
    }
}
