#include "tools/symbols/perf_map.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/support/memory.h"
#include "tools/symbols/symbols.h"
#include "tools/target/proc.h"

enum { MAX_UNSORTED = 4096, MAX_LINE_BYTES = 4096, MAX_FILE_BYTES = 1 << 30 };

/* The last number on a line of a status file, or `otherwise`. */
static long last_number(const char *status, const char *key, long otherwise)
{
    const char *line = proc_field(status, key);
    const char *last = memrchr(line, '\t', strcspn(line, "\n"));
    return *line ? strtol(last ? last : line, NULL, 10) : otherwise;
}

/* A process in a container knows itself by another number, and has a /tmp of its own. */
static char *path_while_running(struct perf_map *map)
{
    char *status = proc_text(map->pid, "status"), name[64];
    if (!status)
        return NULL;
    map->user = (uid_t)last_number(status, "Uid", map->user);
    snprintf(name, sizeof name, "/tmp/perf-%ld.map", last_number(status, "NSpid", map->pid));
    free(status);
    return proc_root_path(map->pid, name);
}

/* Takes `path` over. */
static FILE *open_if_trusted(const struct perf_map *map, char *path, struct stat *status)
{
    int descriptor = path ? open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK) : -1;
    free(path);
    if (descriptor < 0)
        return NULL;
    /* A file's times come from a coarser clock than the process's. */
    if (fstat(descriptor, status) == 0 && S_ISREG(status->st_mode) && status->st_uid == map->user &&
        status->st_mtime >= map->began - 1 && status->st_size <= MAX_FILE_BYTES)
        return must(fdopen(descriptor, "r"));
    close(descriptor);
    return NULL;
}

static void add_line(struct perf_map *map, const char *line)
{
    char *after_start, *name;
    uint64_t start = strtoull(line, &after_start, 16), bytes = strtoull(after_start, &name, 16);
    if (name == after_start || *name++ != ' ' || *name == '\n' || start + bytes <= start)
        return;
    size_t length = strcspn(name, "\n");
    length = length < SYMBOLS_MAX_NAME_BYTES ? length : SYMBOLS_MAX_NAME_BYTES - 1;
    ranges_add(&map->ranges, start, start + bytes, map->name_count);
    APPEND(map->names, map->name_count, map->name_capacity, must(strndup(name, length)));
}

/* A last line that has no end yet is left for the next time. */
static void read_lines(struct perf_map *map, FILE *file)
{
    char line[MAX_LINE_BYTES];
    while (fgets(line, sizeof line, file)) {
        int last = strchr(line, '\n') ? '\n' : 0;
        while (last != '\n' && last != EOF)
            last = getc(file);
        if (last == EOF)
            return;
        add_line(map, line);
        map->read_bytes = ftello(file);
    }
}

static void catch_up(struct perf_map *map)
{
    struct stat status;
    FILE *file =
        open_if_trusted(map, map->may_be_running ? path_while_running(map) : NULL, &status);
    if (!file)
        file = open_if_trusted(map, must_format("/tmp/perf-%d.map", map->pid), &status);
    if (!file)
        return;
    if (status.st_ino != map->inode || status.st_size < map->read_bytes)
        map->read_bytes = 0;
    map->inode = status.st_ino;
    if (fseeko(file, map->read_bytes, SEEK_SET) == 0)
        read_lines(map, file);
    fclose(file);
    if (map->ranges.count - map->sorted_count > MAX_UNSORTED) {
        ranges_sort(&map->ranges);
        map->sorted_count = map->ranges.count;
    }
}

const char *perf_map_find(struct perf_map *map, uint64_t address)
{
    catch_up(map);
    for (size_t i = map->ranges.count; i-- > map->sorted_count;)
        if (map->ranges.items[i].start <= address && address < map->ranges.items[i].end)
            return map->names[map->ranges.items[i].value];

    const struct ranges sorted = {.items = map->ranges.items, .count = map->sorted_count};
    const struct range *latest = NULL;
    for (const struct range *range = NULL; (range = ranges_find(&sorted, address, range));)
        if (!latest || range->value > latest->value)
            latest = range;
    return latest ? map->names[latest->value] : NULL;
}

void perf_map_free(struct perf_map *map)
{
    for (size_t i = 0; i < map->name_count; i++)
        free(map->names[i]);
    free(map->names);
    ranges_free(&map->ranges);
    *map = (struct perf_map){0};
}
