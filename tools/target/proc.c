#include "tools/target/proc.h"

#include "tools/support/memory.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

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

char *proc_path(pid_t pid, const char *name)
{
    return must_format("/proc/%d/%s", pid, name);
}

char *proc_root_path(pid_t pid, const char *path)
{
    return must_format("/proc/%d/root%s", pid, path);
}

char *proc_mapping_path(pid_t pid, uint64_t start, uint64_t end)
{
    return must_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, start, end);
}

int proc_open(pid_t pid, const char *name, int flags)
{
    char *path = proc_path(pid, name);
    int descriptor = open(path, flags | O_CLOEXEC);
    free(path);
    return descriptor;
}

FILE *proc_open_stream(pid_t pid, const char *name)
{
    int descriptor = proc_open(pid, name, O_RDONLY);
    return descriptor < 0 ? NULL : must(fdopen(descriptor, "r"));
}

DIR *proc_open_folder(pid_t pid, const char *name)
{
    char *path = proc_path(pid, name);
    DIR *folder = opendir(path);
    free(path);
    return folder;
}

bool proc_stat(pid_t pid, const char *name, struct stat *status)
{
    char *path = proc_path(pid, name);
    bool exists = stat(path, status) == 0;
    free(path);
    return exists;
}

char *proc_link(pid_t pid, const char *name)
{
    char *path = proc_path(pid, name), text[PATH_MAX];
    ssize_t length = readlink(path, text, sizeof text);
    free(path);
    return length < 0 ? NULL : must(strndup(text, length));
}

char *proc_text(pid_t pid, const char *name)
{
    char *text = NULL;
    FILE *file = proc_open_stream(pid, name);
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

bool proc_sees_same_file(pid_t pid, const char *path)
{
    char *rooted = proc_root_path(pid, path);
    struct stat ours, theirs;
    bool is_same = stat(path, &ours) == 0 && stat(rooted, &theirs) == 0 &&
                   ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
    free(rooted);
    return is_same;
}

uint64_t proc_auxv(pid_t pid, uint64_t type)
{
    FILE *file = proc_open_stream(pid, "auxv");
    if (!file)
        return 0;
    uint64_t value = 0;
    for (Elf64_auxv_t entry; !value && fread(&entry, sizeof entry, 1, file) == 1;)
        value = entry.a_type == type ? entry.a_un.a_val : 0;
    fclose(file);
    return value;
}

enum yama_scope proc_yama_scope(void)
{
    static atomic_int digit; /* 0 until it has been read */
    if (digit == 0) {
        FILE *file = fopen("/proc/sys/kernel/yama/ptrace_scope", "re");
        int first = file ? fgetc(file) : EOF;
        digit = first == EOF ? '0' : first;
        if (file)
            fclose(file);
    }
    return digit - '0';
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
    DIR *folder = proc_open_folder(pid, "task");
    size_t count = 0, capacity = 0;
    *threads = NULL;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (entry->d_name[0] == '.')
            continue;
        APPEND(*threads, count, capacity, (pid_t)strtol(entry->d_name, NULL, 10));
    }
    if (folder)
        closedir(folder);
    return count;
}

size_t proc_descendants(pid_t pid, pid_t **descendants)
{
    size_t count = 0, capacity = 0;
    *descendants = NULL;
    for (size_t done = 0; done <= count; done++) {
        pid_t *threads, parent = done == 0 ? pid : (*descendants)[done - 1];
        size_t thread_count = proc_threads(parent, &threads);
        for (size_t i = 0; i < thread_count; i++) {
            char *name = must_format("task/%d/children", threads[i]);
            char *text = proc_text(parent, name), *rest = text;
            for (pid_t child; text && (child = (pid_t)strtol(rest, &rest, 10)) > 0;)
                APPEND(*descendants, count, capacity, child);
            free(text);
            free(name);
        }
        free(threads);
    }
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
    struct areas areas = areas_of_text(proc_open_stream(pid, "maps"));
    size_t capacity = 0;
    for (struct area area; areas_next(&areas, &area);) {
        area.name = must_strdup(area.name);
        APPEND(mappings.items, mappings.count, capacity, area);
    }
    areas_close(&areas);
    return mappings;
}

void area_list_free(struct area_list *mappings)
{
    for (size_t i = 0; i < mappings->count; i++)
        free((char *)mappings->items[i].name);
    free(mappings->items);
    *mappings = (struct area_list){0};
}
