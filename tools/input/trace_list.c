#include "tools/input/trace_list.h"

#include "tools/support/map.h"
#include "tools/support/memory.h"
#include "tools/support/path.h"
#include "trace/facts.h"

#include <dirent.h>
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
    bool known;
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
        origin.known = i > 0;
        if (event->kind == MEMGC_TRACE_INFO)
            origin.start_us = event->info.start_us;
        else if (event->kind == MEMGC_TRACE_FACT && strcmp(event->fact.key, FACT_RUN) == 0)
            origin.run = event->fact.number;
    }
    trace_file_close(file);
    return origin;
}

/* Removes the siblings of `first` that another run has left. Traces that do not name their run can
 * only be suspected, by their age. */
static void drop_strays_of(struct trace_list *list, size_t from, const char *first,
                           const struct trace_listener *listener)
{
    struct trace_origin own = read_origin(first);
    size_t kept = from, suspects = 0;
    for (size_t i = from; i < list->count; i++) {
        struct trace_origin origin = {0};
        if (own.known && path_is_sibling(list->paths[i], first))
            origin = read_origin(list->paths[i]);
        if (origin.known && origin.run != own.run) {
            free(list->paths[i]);
            continue;
        }
        suspects += origin.known && !origin.run && origin.start_us < own.start_us;
        list->paths[kept++] = list->paths[i];
    }
    if (kept < list->count)
        warn(listener, must_format("left out %zu of %s.*, which an earlier run wrote",
                                   list->count - kept, first));
    if (suspects > 0)
        warn(listener, must_format("%zu of %s.* began before %s, and may be of an earlier run",
                                   suspects, first, first));
    list->count = kept;
}

static void drop_strays(struct trace_list *list, size_t from, const struct trace_listener *listener)
{
    /* The listed paths are numbered below `named`. FILE is a run's first trace if FILE.PID is
     * listed too, unless FILE itself has that form. */
    struct interner names = {0}, firsts = {0};
    for (size_t i = from; i < list->count; i++)
        intern_text(&names, list->paths[i]);
    size_t named = names.count;
    for (size_t i = 0; i < named; i++) {
        const char *path = interned_key(&names, i);
        for (const char *dot = strchr(path, '.'); dot; dot = strchr(dot + 1, '.')) {
            if (path_is_sibling(dot, "") && intern(&names, path, dot - path) < named) {
                intern(&firsts, path, dot - path);
                break;
            }
        }
    }
    for (size_t i = 0; i < firsts.count; i++)
        drop_strays_of(list, from, interned_key(&firsts, i), listener);
    interner_free(&names);
    interner_free(&firsts);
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
    size_t from = list->count;
    for (size_t i = 0; i < count; i++)
        if (!is_folder(operands[i]) || !add_folder(list, operands[i], listener))
            append(list, must_strdup(operands[i]));
    drop_strays(list, from, listener);
    drop_empty_files(list, from, listener);
}

void trace_list_add_run(struct trace_list *list, char *operand,
                        const struct trace_listener *listener)
{
    struct siblings siblings =
        is_folder(operand) ? (struct siblings){0} : path_find_siblings(operand);
    char **operands = must_alloc(1 + siblings.count, sizeof *operands);
    operands[0] = operand;
    for (size_t i = 0; i < siblings.count; i++)
        operands[1 + i] = siblings.paths[i];
    trace_list_add(list, operands, 1 + siblings.count, listener);
    free(operands);
    siblings_free(&siblings);
}

void trace_list_free(struct trace_list *list)
{
    while (list->count > 0)
        free(list->paths[--list->count]);
    free(list->paths);
    *list = (struct trace_list){0};
}
