#include "tools/target/proc.h"

#include "tools/support/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>

static bool is_whole(ssize_t copied, size_t bytes)
{
    if (copied >= 0 && (size_t)copied < bytes)
        errno = EFAULT;
    return (size_t)copied == bytes;
}

bool proc_read(pid_t pid, uint64_t address, void *out, size_t bytes)
{
    struct iovec ours = {out, bytes}, theirs = {(void *)address, bytes};
    return is_whole(process_vm_readv(pid, &ours, 1, &theirs, 1, 0), bytes);
}

bool proc_write(pid_t pid, uint64_t address, const void *data, size_t bytes)
{
    struct iovec ours = {(void *)data, bytes}, theirs = {(void *)address, bytes};
    return is_whole(process_vm_writev(pid, &ours, 1, &theirs, 1, 0), bytes);
}

int proc_open(pid_t pid, const char *name, int flags)
{
    char *path = must_format("/proc/%d/%s", pid, name);
    int descriptor = open(path, flags | O_CLOEXEC);
    free(path);
    return descriptor;
}

char *proc_text(pid_t pid, const char *name)
{
    char *path = must_format("/proc/%d/%s", pid, name), *text = NULL;
    FILE *file = fopen(path, "re");
    free(path);
    if (!file)
        return NULL;
    size_t capacity = 0;
    errno = ESRCH; /* an empty file is that of a process which has ended */
    bool has_text = getdelim(&text, &capacity, '\0', file) > 0;
    int error = errno;
    fclose(file);
    if (has_text)
        return text;
    free(text);
    errno = error;
    return NULL;
}

const char *proc_field(const char *status, const char *key)
{
    size_t length = strlen(key);
    for (const char *line = status; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (strncmp(line, key, length) == 0 && line[length] == ':')
            return line + length + 1 + strspn(line + length + 1, " \t");
    }
    return "";
}

long proc_status_number(pid_t thread, const char *key)
{
    char *status = proc_text(thread, "status");
    long number = strtol(proc_field(status, key), NULL, 10);
    free(status);
    return number;
}

ino_t proc_namespace(pid_t thread, const char *name)
{
    char *path = must_format("/proc/%d/ns/%s", thread, name);
    struct stat status;
    ino_t number = stat(path, &status) == 0 ? status.st_ino : 0;
    free(path);
    return number;
}

char proc_state(pid_t thread)
{
    char *status = proc_text(thread, "status");
    char state = *proc_field(status, "State");
    free(status);
    return state;
}

size_t proc_threads(pid_t pid, pid_t **threads)
{
    char *path = must_format("/proc/%d/task", pid);
    DIR *folder = opendir(path);
    free(path);
    size_t count = 0, capacity = 0;
    *threads = NULL;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (entry->d_name[0] == '.')
            continue;
        *threads = must_grow(*threads, &capacity, count + 1, sizeof **threads);
        (*threads)[count++] = (pid_t)strtol(entry->d_name, NULL, 10);
    }
    if (folder)
        closedir(folder);
    return count;
}

pid_t proc_living_thread(pid_t pid)
{
    pid_t *threads, living = 0;
    size_t count = proc_threads(pid, &threads);
    for (size_t i = 0; i < count && !living; i++)
        if (proc_state(threads[i]) != 'Z')
            living = threads[i];
    free(threads);
    return living;
}

struct area_list proc_mappings(pid_t pid)
{
    struct area_list mappings = {0};
    struct areas areas = areas_of_process(pid);
    size_t capacity = 0;
    for (struct area area; areas_next(&areas, &area);) {
        mappings.items = must_grow(mappings.items, &capacity, mappings.count + 1, sizeof area);
        area.name = must_strdup(area.name);
        mappings.items[mappings.count++] = area;
    }
    areas_close(&areas);
    return mappings;
}

static int compare_address(const void *key, const void *element)
{
    const struct area *mapping = element;
    uint64_t address = *(const uint64_t *)key;
    return address < mapping->start ? -1 : address >= mapping->end;
}

const struct area *area_list_at(const struct area_list *mappings, uint64_t address)
{
    return mappings->count == 0 ? NULL
                                : bsearch(&address, mappings->items, mappings->count,
                                          sizeof *mappings->items, compare_address);
}

void area_list_free(struct area_list *mappings)
{
    for (size_t i = 0; i < mappings->count; i++)
        free((char *)mappings->items[i].name);
    free(mappings->items);
    *mappings = (struct area_list){0};
}
