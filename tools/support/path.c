#include "tools/support/path.h"

#include "tools/support/memory.h"

#include <dirent.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *path_join(const char *folder, const char *name)
{
    bool has_slash = *folder && folder[strlen(folder) - 1] == '/';
    return must_format("%s%s%s", folder, has_slash ? "" : "/", name);
}

char *path_beside_command(const char *relative)
{
    char *command = realpath("/proc/self/exe", NULL);
    char *path = path_join(command ? dirname(command) : BINDIR, relative);
    char *found = realpath(path, NULL);
    free(path);
    free(command);
    return found;
}

/* The way from an absolute directory to an absolute path, as a new string. */
static char *relative_path(const char *from, const char *to)
{
    size_t common = 0;
    for (size_t i = 0; from[i] && from[i] == to[i]; i++)
        if (from[i] == '/')
            common = i + 1;
    char *path = must_strdup(to + common);
    for (const char *at = from + common; *at; at++)
        if (*at != '/' && (at[1] == '/' || !at[1])) {
            char *longer = must_format("../%s", path);
            free(path);
            path = longer;
        }
    return path;
}

char *path_find_own_file(const char *build_folder, const char *name)
{
    char *built = must_format("%s/%s", build_folder, name), *installed = path_join(PKGLIBDIR, name);
    char *moved = relative_path(BINDIR, installed), *found = path_beside_command(built);
    if (!found)
        found = path_beside_command(moved);
    if (!found)
        found = realpath(installed, NULL);
    free(moved);
    free(installed);
    free(built);
    return found;
}

char *path_find_command(const char *root, const char *name)
{
    const char *path = getenv("PATH");
    char *folders = must_strdup(path != NULL ? path : "/usr/bin:/bin");
    char *rest = folders;
    char *found = NULL;
    for (const char *folder; found == NULL && (folder = strsep(&rest, ":")) != NULL;) {
        char *whole = must_format("%s%s/%s", root, *folder != '\0' ? folder : ".", name);
        struct stat status;
        if (stat(whole, &status) == 0 && S_ISREG(status.st_mode) && access(whole, X_OK) == 0)
            found = must_strdup(whole + strlen(root));
        free(whole);
    }
    free(folders);
    return found;
}

bool path_is_sibling(const char *name, const char *first)
{
    size_t length = strlen(first);
    return strncmp(name, first, length) == 0 && name[length] == '.' && name[length + 1] &&
           name[length + strspn(name + length, ".0123456789")] == '\0';
}

static bool cut_extension(char *name, const char *extension)
{
    size_t length = strlen(name), cut = strlen(extension);
    if (length <= cut || strcmp(name + length - cut, extension) != 0)
        return false;
    name[length - cut] = '\0';
    return true;
}

const char *const path_compressed_extensions[] = {".gz", ".zst", NULL};

char *path_uncompressed(const char *path)
{
    char *stem = must_strdup(path);
    for (const char *const *each = path_compressed_extensions; *each; each++)
        if (cut_extension(stem, *each))
            break;
    return stem;
}

static int compare_versions(const void *left, const void *right)
{
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

struct siblings path_find_siblings(const char *path, const char *extension)
{
    const char *slash = strrchr(path, '/'), *first = slash ? slash + 1 : path;
    char *copy = must_strdup(path);
    DIR *folder = opendir(dirname(copy));
    free(copy);

    struct siblings siblings = {0};
    size_t capacity = 0;
    struct stat status;
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        char stem[sizeof entry->d_name];
        strcpy(stem, entry->d_name);
        if (cut_extension(stem, extension) && path_is_sibling(stem, first) &&
            fstatat(dirfd(folder), entry->d_name, &status, 0) == 0) {
            APPEND(siblings.paths, siblings.count, capacity,
                   must_format("%s%s", path, entry->d_name + strlen(first)));
            siblings.bytes += status.st_size;
        }
    }
    if (folder)
        closedir(folder);
    SORT(siblings.paths, siblings.count, compare_versions);
    return siblings;
}

void siblings_free(struct siblings *siblings)
{
    while (siblings->count > 0)
        free(siblings->paths[--siblings->count]);
    free(siblings->paths);
}
