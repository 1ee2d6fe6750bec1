#include "tools/input/trace_list.h"

#include "tools/support/map.h"
#include "tools/support/memory.h"
#include "tools/support/path.h"
#include "trace/facts.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A trace names its run within this many events, or not at all. */
enum { OPENING_EVENTS = 16 };

/* Takes `path` over. */
static void append(struct trace_list *list, char *path)
{
    APPEND(list->paths, list->count, list->capacity, path);
}

/* Takes `message` over. */
static void warn(const struct trace_listener *listener, char *message)
{
    listener->problem(listener->context, false, message);
    free(message);
}

static bool is_folder(const char *path)
{
    struct stat status;
    return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* -1 for all but a regular file. */
static off_t size_of(const char *path)
{
    struct stat status;
    return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode)
               ? status.st_size
               : -1;
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* A file that is named as a run's traces are is taken whatever it holds, so that damage shows. */
static bool add_traces_in(struct trace_list *list, const char *folder)
{
    struct dirent **names = NULL;
    int count = scandir(folder, &names, is_visible, versionsort);
    size_t before = list->count;
    for (int i = 0; i < count; i++) {
        const char *name = names[i]->d_name;
        char *path = path_join(folder, name);
        if (strcmp(name, RUN_FIRST_TRACE) == 0 || path_is_sibling(name, RUN_FIRST_TRACE) ||
            trace_is_at(path))
            append(list, path);
        else
            free(path);
        free(names[i]);
    }
    free(names);
    return list->count > before;
}

static bool add_folder(struct trace_list *list, const char *folder,
                       const struct trace_listener *listener)
{
    if (add_traces_in(list, folder))
        return true;
    char *latest = path_join(folder, RUN_LATEST_LINK);
    bool found = add_traces_in(list, latest);
    if (found)
        warn(listener, must_format("%s is a folder of runs; only %s is read", folder, latest));
    free(latest);
    return found;
}

struct trace_origin {
    bool has_header; /* or else the rest is 0 */
    bool has_events; /* so it would have named its run by now */
    uint64_t pid;
    uint64_t start_us;
    uint64_t run; /* 0 if the trace does not say */
};

static struct trace_origin read_origin(const char *path)
{
    struct trace_origin origin = {0};
    struct trace_file *file =
        size_of(path) > 0 ? trace_file_open(path, TRACE_FILE_QUIET, &trace_no_listener) : NULL;
    if (!file)
        return origin;
    const struct memgc_trace_event *event;
    for (int i = 0; i < OPENING_EVENTS && !origin.run && (event = trace_file_next(file)); i++) {
        origin.has_events = i > 0;
        if (event->kind == MEMGC_TRACE_INFO)
            origin = (struct trace_origin){
                .has_header = true, .pid = event->info.pid, .start_us = event->info.start_us};
        else if (event->kind == MEMGC_TRACE_FACT && strcmp(event->fact.key, FACT_RUN) == 0)
            origin.run = event->fact.number;
    }
    trace_file_close(file);
    return origin;
}

/* Whether the file ends in .PID or .PID.N, with the id of its own process. */
static bool is_further_trace(const char *path, const struct trace_origin *origin)
{
    char ending[sizeof ".18446744073709551615"];
    size_t length = (size_t)sprintf(ending, ".%" PRIu64, origin->pid);
    char *stem = path_uncompressed(path);
    const char *at = strstr(stem, ending);
    while (at && at[length] != '\0' && !path_is_sibling(at + length, ""))
        at = strstr(at + 1, ending);
    bool is_further = at != NULL;
    free(stem);
    return is_further;
}

static bool was_written_before(const char *path, uint64_t time_us)
{
    /* File times come from a coarser clock, and some file systems round them down. */
    enum { SLACK_SECONDS = 2 };
    struct stat status;
    return stat(path, &status) == 0 &&
           status.st_mtime < (time_t)(time_us / 1000000) - SLACK_SECONDS;
}

/* A file that does not name its run is judged by its age. One that is empty or damaged, and is
 * recent, stays in the run, so that the loss shows. */
static bool is_of_run(const char *path, const struct trace_origin *origin,
                      const struct trace_origin *first)
{
    if (!origin->has_header)
        return !was_written_before(path, first->start_us);
    if (origin->has_events && first->has_events && (origin->run || first->run))
        return origin->run == first->run;
    return origin->start_us >= first->start_us;
}

/* What one call has been given, and what it has dealt with. */
struct listing {
    struct trace_list *list;
    const struct trace_listener *listener;
    /* Without a compressor's extension. Those that the user or a folder gave are below `named`. */
    struct interner names;
    size_t named;
    struct interner seen; /* by mark_seen(): listed, or left out */
};

static bool is_named(struct listing *listing, const char *path)
{
    char *stem = path_uncompressed(path);
    uint32_t number = intern(&listing->names, stem, strlen(stem));
    free(stem);
    return number < listing->named;
}

/* Whether FILE is named, if this is FILE.PID. Its turn then comes with that of FILE. */
static bool follows_named_file(struct listing *listing, const char *path)
{
    char *stem = path_uncompressed(path);
    bool follows = false;
    for (char *dot = strchr(stem, '.'); dot && !follows; dot = strchr(dot + 1, '.')) {
        if (!path_is_sibling(dot, ""))
            continue;
        *dot = '\0';
        follows = is_named(listing, stem);
        *dot = '.';
    }
    free(stem);
    return follows;
}

/* Returns false if it has been seen: under any name, or as the compressed copy beside it. */
static bool mark_seen(struct listing *listing, const char *path, const struct trace_origin *origin)
{
    char *real = size_of(path) >= 0 ? realpath(path, NULL) : NULL;
    char *stem = origin->has_header && real ? path_uncompressed(real) : must_strdup(real ?: path);
    char *key = must_format("%" PRIu64 " %" PRIu64 " %s", origin->pid, origin->start_us, stem);
    size_t count = listing->seen.count;
    intern_text(&listing->seen, key);
    free(key);
    free(stem);
    free(real);
    return listing->seen.count > count;
}

static void add_siblings(struct listing *listing, const char *first, const char *extension,
                         const struct trace_origin *first_origin)
{
    struct siblings siblings = path_find_siblings(first, extension);
    size_t named_strays = 0;
    for (size_t i = 0; i < siblings.count; i++) {
        const char *path = siblings.paths[i];
        if (size_of(path) < 0)
            continue;
        struct trace_origin origin = read_origin(path);
        if (is_of_run(path, &origin, first_origin)) {
            if (mark_seen(listing, path, &origin))
                append(listing->list, must_strdup(path));
        } else if (is_named(listing, path)) {
            named_strays += mark_seen(listing, path, &origin);
        }
    }
    if (named_strays > 0)
        warn(listing->listener,
             must_format("left out %zu of %s.*, which an earlier run wrote", named_strays, first));
    siblings_free(&siblings);
}

static void add_file(struct listing *listing, const char *path)
{
    struct trace_origin origin = read_origin(path);
    if (!mark_seen(listing, path, &origin))
        return;
    append(listing->list, must_strdup(path));
    if (!origin.has_header || is_further_trace(path, &origin))
        return;
    /* Any of a run's files may have been compressed since. */
    char *stem = path_uncompressed(path);
    add_siblings(listing, path, "", &origin);
    if (strcmp(stem, path) != 0)
        add_siblings(listing, stem, "", &origin);
    for (const char *const *each = path_compressed_extensions; *each; each++)
        add_siblings(listing, stem, *each, &origin);
    free(stem);
}

static void drop_empty_files(struct trace_list *list, size_t from,
                             const struct trace_listener *listener)
{
    size_t filled = from;
    while (filled < list->count && size_of(list->paths[filled]) == 0)
        filled++;
    if (filled == list->count)
        return;
    size_t kept = from;
    for (size_t i = from; i < list->count; i++) {
        if (size_of(list->paths[i]) != 0) {
            list->paths[kept++] = list->paths[i];
            continue;
        }
        if (list->empty_files++ == 0)
            warn(listener, must_format("%s is empty, and is left out like any other empty file",
                                       list->paths[i]));
        free(list->paths[i]);
    }
    list->count = kept;
}

void trace_list_add(struct trace_list *list, char *const *operands, size_t count,
                    const struct trace_listener *listener)
{
    struct trace_list files = {0};
    for (size_t i = 0; i < count; i++)
        if (!is_folder(operands[i]) || !add_folder(&files, operands[i], listener))
            append(&files, must_strdup(operands[i]));
    struct listing listing = {.list = list, .listener = listener};
    for (size_t i = 0; i < files.count; i++) {
        char *stem = path_uncompressed(files.paths[i]);
        intern_text(&listing.names, stem);
        free(stem);
    }
    listing.named = listing.names.count;

    size_t from = list->count;
    for (size_t i = 0; i < files.count; i++)
        if (!follows_named_file(&listing, files.paths[i]))
            add_file(&listing, files.paths[i]);
    for (size_t i = 0; i < files.count; i++)
        if (follows_named_file(&listing, files.paths[i]))
            add_file(&listing, files.paths[i]);
    drop_empty_files(list, from, listener);

    interner_free(&listing.names);
    interner_free(&listing.seen);
    trace_list_free(&files);
}

void trace_list_add_alone(struct trace_list *list, char *operand,
                          const struct trace_listener *listener)
{
    if (is_folder(operand))
        trace_list_add(list, &operand, 1, listener);
    else
        append(list, must_strdup(operand));
}

void trace_list_free(struct trace_list *list)
{
    while (list->count > 0)
        free(list->paths[--list->count]);
    free(list->paths);
    *list = (struct trace_list){0};
}
