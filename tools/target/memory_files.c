#include "tools/target/memory_files.h"

#include "base/hash.h"
#include "tools/support/map.h"
#include "tools/target/proc.h"

#include <string.h>
#include <unistd.h>

/* It goes by the name, since a stat() of any other file might wait for a server. */
static bool is_memory_file(DIR *descriptors, const char *number)
{
    char name[16] = "";
    return readlinkat(dirfd(descriptors), number, name, sizeof name - 1) > 0 &&
           (strstr(name, "/memfd:") == name || strstr(name, "/dev/shm/") == name);
}

bool memory_files_measure(pid_t pid, uint64_t *bytes)
{
    DIR *descriptors = proc_open_folder(pid, "fd");
    if (!descriptors)
        return false;
    struct map seen = {0};
    *bytes = 0;
    for (const struct dirent *entry; (entry = readdir(descriptors));) {
        struct stat status;
        if (!is_memory_file(descriptors, entry->d_name) ||
            fstatat(dirfd(descriptors), entry->d_name, &status, 0) != 0)
            continue;
        uint64_t key = hash_number(hash_number(status.st_dev) ^ status.st_ino);
        if (!map_get(&seen, key))
            *bytes += (uint64_t)status.st_blocks * S_BLKSIZE;
        map_set(&seen, key, 1);
    }
    map_free(&seen);
    closedir(descriptors);
    return true;
}
