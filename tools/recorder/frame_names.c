#include "tools/recorder/frame_names.h"

#include "base/hash.h"
#include "tools/recorder/notices.h"
#include "tools/support/memory.h"
#include "tools/support/text.h"
#include "tools/symbols/perf_map.h"
#include "tools/symbols/symbols.h"
#include "tools/target/mapped_files.h"
#include "tools/target/proc.h"

#include <assert.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static_assert(+SYMBOLS_MAX_FRAMES <= PLACES_MAX_FRAMES, "every inlined frame is kept");

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct symbols *symbols;

/* A lock of their own, so that a process which starts does not wait while DWARF is read. */
static pthread_mutex_t files_lock = PTHREAD_MUTEX_INITIALIZER;
static struct mapped_files files;

static void warn(void *context, const char *message)
{
    (void)context;
    notice(message);
}

void frame_names_start(bool debuginfod)
{
    symbols =
        must(symbols_create(&(struct symbols_options){.debuginfod = debuginfod, .warn = warn}));
}

static void hold_files(pid_t pid)
{
    pthread_mutex_lock(&files_lock);
    mapped_files_hold(&files, pid);
    pthread_mutex_unlock(&files_lock);
}

/* The process may end during the long wait for `lock`, so its files are opened first. A file moves
 * from `files` to `symbols` under that lock, or another session could find it in neither. */
static void *open_module(int pid, uint64_t address, const struct places_module *module)
{
    struct build_id id = {module->build_id, module->build_id_bytes};
    struct elf_file file;
    hold_files(pid);
    pthread_mutex_lock(&lock);
    pthread_mutex_lock(&files_lock);
    mapped_files_take(&files, pid, address, module->named.path, id, &file);
    pthread_mutex_unlock(&files_lock);
    void *source = symbols_module_in_file(symbols, module->named.path, id.bytes, id.size, &file);
    pthread_mutex_unlock(&lock);
    return source;
}

static size_t resolve(const struct places_module *module, uint64_t offset,
                      struct memgc_trace_frame frames[static PLACES_MAX_FRAMES])
{
    struct symbols_frame found[SYMBOLS_MAX_FRAMES];
    pthread_mutex_lock(&lock);
    size_t count = symbols_resolve(module->source, offset, found);
    pthread_mutex_unlock(&lock);

    for (size_t i = 0; i < count; i++)
        frames[count - 1 - i] = (struct memgc_trace_frame){
            .function = found[i].function,
            .file = found[i].file,
            .line = found[i].line,
            .first_column = found[i].column,
            .last_column = found[i].column,
        };
    return count;
}

/* The process may have ended, and its root with it. */
static bool is_conda_environment(int pid, const char *folder)
{
    char *records = must_format("%s/conda-meta", folder);
    char *in_its_root = proc_root_path(pid, records);
    bool found = access(in_its_root, F_OK) == 0 || access(records, F_OK) == 0;
    free(in_its_root);
    free(records);
    return found;
}

/* A conda environment may lie anywhere, even below /var/lib, so no reader could tell one from its
 * path. */
static bool find_packages(int pid, const char *path, char prefix[static PATH_MAX])
{
    if (text_starts_with(path, "/usr/lib/") || text_starts_with(path, "/lib/"))
        return false;
    for (const char *lib = path; (lib = strstr(lib, "/lib/")); lib++) {
        snprintf(prefix, PATH_MAX, "%.*s", (int)(lib - path), path);
        if (is_conda_environment(pid, prefix))
            return true;
    }
    return false;
}

/* Whether another process ran this file in this second. A script runs a few programs over and over,
 * and to read their maps again would be much of what each costs. Only the main thread asks. */
static bool ran_lately(pid_t pid)
{
    static uint64_t recent[64];
    struct stat status;
    if (!proc_stat(pid, "exe", &status))
        return false;
    const uint64_t identity[] = {status.st_dev, status.st_ino, status.st_ctim.tv_sec,
                                 status.st_ctim.tv_nsec, monotonic_ns() / NS_PER_SECOND};
    uint64_t key = 0;
    for (size_t i = 0; i < LENGTH_OF(identity); i++)
        key = hash_number(key ^ identity[i]);
    uint64_t *slot = &recent[key % LENGTH_OF(recent)];
    bool known = *slot == key;
    *slot = key;
    return known;
}

/* A file that has no build id is found again only by the process that mapped it. */
static bool every_file_has_a_build_id(void)
{
    pthread_mutex_lock(&files_lock);
    bool all = files.by_owner.table.count == 0;
    pthread_mutex_unlock(&files_lock);
    return all;
}

static const char *name_generated(void *map, uint64_t address)
{
    return perf_map_find(map, address);
}

static struct perf_map *create_perf_map(pid_t pid)
{
    struct stat status;
    struct perf_map *map = must_alloc(1, sizeof *map);
    *map = (struct perf_map){.pid = pid,
                             .user = proc_stat(pid, ".", &status) ? status.st_uid : (uid_t)-1,
                             .began = time(NULL),
                             .may_be_running = true};
    return map;
}

uid_t frame_names_user(const struct places *places)
{
    return ((const struct perf_map *)places->context)->user;
}

void frame_names_detach(struct places *places)
{
    if (places->context)
        perf_map_free(places->context);
    free(places->context);
}

void frame_names_attach(struct places *places, pid_t pid)
{
    places->name_generated = name_generated;
    places->context = create_perf_map(pid);
    places->resolve = resolve;
    places->open = open_module;
    places->find_packages = find_packages;
    places->pid = pid;
    if (!ran_lately(pid) || !every_file_has_a_build_id())
        hold_files(pid);
}
