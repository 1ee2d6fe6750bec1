#include "tools/target/headroom.h"

#include "tools/support/memory.h"
#include "tools/support/path.h"
#include "tools/support/text.h"

#include <ctype.h>
#include <dirent.h>
#include <stdio.h>

#define UNLIMITED UINT64_MAX
enum { STRICT_OVERCOMMIT = 2 };

/* A limit of a cgroup, and what counts against it. */
static const struct cgroup_limit {
    const char *controller; /* "" in version 2, which has one tree for all */
    const char *limit, *usage;
    const char *reclaimable; /* a key of memory.stat, or NULL for a limit on tasks */
} cgroup_limits[] = {
    {"", "memory.max", "memory.current", "inactive_file "},
    {"", "memory.high", "memory.current", "inactive_file "},
    {"", "pids.max", "pids.current", NULL},
    {"memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file "},
    {"memory", "memory.memsw.limit_in_bytes", "memory.memsw.usage_in_bytes",
     "total_inactive_file "},
    /* This one includes the ancestors that a container cannot see. */
    {"memory", "memory.stat", "memory.usage_in_bytes", "total_inactive_file "},
    {"pids", "pids.max", "pids.current", NULL},
};

/* A new string, which is empty if the file cannot be read. */
static char *text_in(const char *folder, const char *name)
{
    char *path = path_join(folder, name), *text = NULL;
    FILE *file = fopen(path, "re");
    if (!file || getdelim(&text, &(size_t){0}, '\0', file) <= 0) {
        free(text);
        text = must_strdup("");
    }
    if (file)
        fclose(file);
    free(path);
    return text;
}

/* The number after `key` at the start of a line. A word such as "max" gives `otherwise` too. */
static uint64_t number_in(const char *folder, const char *name, const char *key, uint64_t otherwise)
{
    char *text = text_in(folder, name), *rest = text, *line;
    while ((line = strsep(&rest, "\n")) && !text_starts_with(line, key))
        ;
    if (line)
        line += strlen(key) + strspn(line + strlen(key), " \t");
    uint64_t number = line && isdigit((unsigned char)*line) ? strtoull(line, NULL, 10) : otherwise;
    free(text);
    return number;
}

static uint64_t minus(uint64_t whole, uint64_t part)
{
    return whole > part ? whole - part : 0;
}

static void lower(struct margin *margin, uint64_t left, const char *limit)
{
    if (left < margin->left) {
        margin->left = left;
        snprintf(margin->limit, sizeof margin->limit, "%s", limit);
    }
}

/* Takes a list with commas apart. */
static bool lists(char *list, const char *wanted)
{
    for (const char *item; (item = strsep(&list, ","));)
        if (strcmp(item, wanted) == 0)
            return true;
    return false;
}

/* A new string, or NULL. Each line is "ID:CONTROLLERS:PATH". */
static char *cgroup_of(const char *process, const char *controller)
{
    char *text = text_in(process, "cgroup"), *found = NULL;
    for (char *rest = text, *line; !found && (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (line && lists(controllers, controller))
            found = must_strdup(strcmp(line, "/") == 0 ? "" : line);
    }
    free(text);
    return found;
}

/* What follows `ancestor` in `path`, or NULL if that is not in it. */
static const char *below(const char *ancestor, const char *path)
{
    size_t length = strcmp(ancestor, "/") == 0 ? 0 : strlen(ancestor);
    bool is_inside = strncmp(path, ancestor, length) == 0 && (!path[length] || path[length] == '/');
    return is_inside ? path + length : NULL;
}

static void apply_limit(struct headroom *room, const struct cgroup_limit *kind, const char *folder,
                        bool is_common)
{
    bool is_in_stat = strcmp(kind->limit, "memory.stat") == 0;
    uint64_t limit =
        number_in(folder, kind->limit, is_in_stat ? "hierarchical_memory_limit " : "", UNLIMITED);
    if (limit == UNLIMITED)
        return;
    uint64_t used = number_in(folder, kind->usage, "", limit);
    if (kind->reclaimable)
        used = minus(used, number_in(folder, "memory.stat", kind->reclaimable, 0));
    char *name = path_join(folder, kind->limit);
    lower(kind->reclaimable ? &room->memory : &room->tasks, minus(limit, used), name);
    if (kind->reclaimable && is_common)
        lower(&room->common_memory, minus(limit, used), name);
    free(name);
}

/* A mount shows the part of a tree that is below `top`. */
struct cgroup_mount {
    const char *top, *folder;
};

/* "ID PARENT DEVICE TOP FOLDER OPTIONS... - TYPE SOURCE CONTROLLERS" */
static bool parse_mount(char *line, const char *controller, struct cgroup_mount *mount)
{
    const char *type = *controller ? " - cgroup " : " - cgroup2 ";
    if (!strstr(line, type) || (*controller && !lists(strrchr(line, ' ') + 1, controller)))
        return false;
    for (int i = 0; i < 3; i++)
        strsep(&line, " ");
    mount->top = strsep(&line, " ");
    mount->folder = strsep(&line, " ");
    return mount->folder;
}

struct procfs {
    const char *root;
    char *top, *ours, *theirs; /* /proc, and the folders of the two processes */
};

static void apply_to_ancestors(struct headroom *room, const struct procfs *procfs,
                               const struct cgroup_limit *kind, struct cgroup_mount mount)
{
    char *cgroup = cgroup_of(procfs->theirs, kind->controller),
         *ours = cgroup_of(procfs->ours, kind->controller);
    for (const char *part; cgroup && (part = below(mount.top, cgroup));) {
        char *folder = must_format("%s%s%s", procfs->root, mount.folder, part);
        apply_limit(room, kind, folder, !ours || below(cgroup, ours));
        free(folder);
        char *last = strrchr(cgroup, '/');
        if (!last)
            break;
        *last = '\0';
    }
    free(cgroup);
    free(ours);
}

static void apply_cgroups(struct headroom *room, const struct procfs *procfs)
{
    char *mounts = text_in(procfs->ours, "mountinfo");
    for (size_t i = 0; i < LENGTH_OF(cgroup_limits); i++) {
        char *text = must_strdup(mounts);
        struct cgroup_mount mount;
        for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
            if (parse_mount(line, cgroup_limits[i].controller, &mount))
                apply_to_ancestors(room, procfs, &cgroup_limits[i], mount);
        free(text);
    }
    free(mounts);
}

static void apply_machine(struct headroom *room, const char *proc)
{
    uint64_t available_kib = number_in(proc, "meminfo", "MemAvailable:", UNLIMITED);
    if (available_kib != UNLIMITED) {
        lower(&room->memory, available_kib << 10, "the machine's memory");
        lower(&room->common_memory, available_kib << 10, "the machine's memory");
    }
    if (number_in(proc, "sys/vm/overcommit_memory", "", 0) == STRICT_OVERCOMMIT) {
        uint64_t left_kib = minus(number_in(proc, "meminfo", "CommitLimit:", 0),
                                  number_in(proc, "meminfo", "Committed_AS:", 0));
        lower(&room->commit, left_kib << 10, "strict overcommit");
    }
}

static uint64_t count_tasks(const char *proc, uint64_t user)
{
    uint64_t count = 0;
    DIR *processes = opendir(proc);
    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        char *folder = path_join(proc, entry->d_name);
        if (isdigit((unsigned char)*entry->d_name) &&
            number_in(folder, "status", "Uid:", UNLIMITED) == user)
            count += number_in(folder, "status", "Threads:", 1);
        free(folder);
    }
    if (processes)
        closedir(processes);
    return count;
}

/* It counts all threads of the process's real user, and does not bind root. */
static void apply_task_limit(struct headroom *room, const struct procfs *procfs)
{
    uint64_t limit = number_in(procfs->theirs, "limits", "Max processes", UNLIMITED),
             user = number_in(procfs->theirs, "status", "Uid:", 0);
    if (limit != UNLIMITED && user != 0)
        lower(&room->tasks, minus(limit, count_tasks(procfs->top, user)), "RLIMIT_NPROC");
}

void headroom_read(struct headroom *room, const char *root, pid_t pid)
{
    room->memory = room->common_memory = room->commit = room->tasks =
        (struct margin){.left = UNLIMITED};
    struct procfs procfs = {root, must_format("%s/proc", root), must_format("%s/proc/self", root),
                            must_format("%s/proc/%d", root, pid)};
    apply_cgroups(room, &procfs);
    apply_machine(room, procfs.top);
    apply_task_limit(room, &procfs);
    free(procfs.top);
    free(procfs.ours);
    free(procfs.theirs);
}
