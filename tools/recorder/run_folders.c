#include "tools/recorder/run_folders.h"

#include "tools/support/memory.h"
#include "tools/support/path.h"
#include "trace/locks.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* A run is named as in run-0007-20261226T084501Z. The number gives the order, since the clock may
 * be set back. Returns 0 for any other name. */
static unsigned long number_of(const char *name)
{
    char digits[10];
    int length = 0;
    sscanf(name, "run-%9[0-9]-%*8[0-9]T%*6[0-9]Z%n", digits, &length);
    return length > 0 && name[length] == '\0' ? strtoul(digits, NULL, 10) : 0;
}

static int is_run(const struct dirent *entry)
{
    return entry->d_type != DT_LNK && number_of(entry->d_name) > 0;
}

static int newest_first(const struct dirent **left, const struct dirent **right)
{
    unsigned long a = number_of((*left)->d_name), b = number_of((*right)->d_name);
    return a != b ? (a < b ? 1 : -1) : strcmp((*right)->d_name, (*left)->d_name);
}

static void free_names(struct dirent **names, int count)
{
    for (int i = 0; i < count; i++)
        free(names[i]);
    free(names);
}

/* Failures are ignored here: the caller meets them when it uses the folder. */
static void make_folders(const char *path)
{
    char *copy = must_format("%s/", path);
    for (char *slash = strchr(copy + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(copy, 0777);
        *slash = '/';
    }
    free(copy);
}

char *run_folders_create(const char *parent)
{
    make_folders(parent);
    if (mkdir(parent, 0777) != 0 && errno != EEXIST)
        return NULL;
    struct dirent **names;
    int count = scandir(parent, &names, is_run, newest_first);
    if (count < 0)
        return NULL;
    unsigned long number = count > 0 ? number_of(names[0]->d_name) : 0;
    free_names(names, count);

    char date[32], name[64];
    strftime(date, sizeof date, "%Y%m%dT%H%M%SZ", gmtime(&(time_t){time(NULL)}));
    for (;;) {
        snprintf(name, sizeof name, "run-%04lu-%s", ++number, date);
        char *path = path_join(parent, name);
        if (mkdir(path, 0700) == 0)
            return path;
        free(path);
        if (errno != EEXIST)
            return NULL;
    }
}

bool run_folders_mark_latest(const char *parent, const char *run)
{
    char *link = path_join(parent, RUN_LATEST_LINK), *draft = path_join(run, "." RUN_LATEST_LINK);
    struct stat status;
    bool is_foreign = lstat(link, &status) == 0 && !S_ISLNK(status.st_mode);
    bool done = !is_foreign && symlink(basename(run), draft) == 0 && rename(draft, link) == 0;
    int error = is_foreign ? EEXIST : errno;
    unlink(draft);
    free(draft);
    free(link);
    errno = error;
    return done;
}

struct run_folder {
    char *folder, *first;
    struct siblings siblings;
    uint64_t bytes;
};

static struct run_folder survey_run(const char *parent, const char *name)
{
    struct run_folder run = {.folder = path_join(parent, name)};
    run.first = path_join(run.folder, RUN_FIRST_TRACE);
    run.siblings = path_find_siblings(run.first, "");
    struct stat status;
    run.bytes = run.siblings.bytes + (stat(run.first, &status) == 0 ? status.st_size : 0);
    return run;
}

/* A recorder that was killed may have left a copy half made. */
static void remove_drafts(const char *path)
{
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (strncmp(entry->d_name, TRACE_DRAFT_PREFIX, strlen(TRACE_DRAFT_PREFIX)) == 0)
            unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder)
        closedir(folder);
}

static void remove_if_ended(const struct run_folder *run)
{
    if (trace_is_being_recorded(run->first))
        return;
    for (size_t i = 0; i < run->siblings.count; i++)
        if (trace_is_being_recorded(run->siblings.paths[i]))
            return;
    for (size_t i = 0; i < run->siblings.count; i++)
        unlink(run->siblings.paths[i]);
    unlink(run->first);
    remove_drafts(run->folder);
    rmdir(run->folder);
}

/* A service that has been killed may then fail at each start. So that those short runs do not push
 * out the one that explains them, the last place goes to an older run that is over four times as
 * large as every newer one. */
static int choose_last_kept(const struct run_folder *runs, int count)
{
    int choice = RUNS_KEPT - 1;
    uint64_t most = 0;
    for (int i = 0; i < count; i++) {
        if (i >= RUNS_KEPT && runs[i].bytes / 4 > most)
            choice = i;
        most = MAX(most, runs[i].bytes);
    }
    return choice;
}

void run_folders_prune(const char *parent)
{
    struct dirent **names = NULL;
    int count = scandir(parent, &names, is_run, newest_first);
    if (count > RUNS_KEPT) {
        struct run_folder *runs = must_alloc(count, sizeof *runs);
        for (int i = 0; i < count; i++)
            runs[i] = survey_run(parent, names[i]->d_name);
        int last_kept = choose_last_kept(runs, count);
        for (int i = 0; i < count; i++) {
            if (i >= RUNS_KEPT - 1 && i != last_kept)
                remove_if_ended(&runs[i]);
            siblings_free(&runs[i].siblings);
            free(runs[i].first);
            free(runs[i].folder);
        }
        free(runs);
    }
    free_names(names, count);
}
