/* The traces of the further processes that have ended, under --max-size. A service may start one
 * every second for weeks, so only the latest are kept. */
#include "tools/recorder/session.h"

#include "tools/recorder/notices.h"
#include "tools/support/memory.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DISK_BLOCK_BYTES = 4096 };

struct archived {
    struct archived *newer;
    char *path;
    ino_t inode;
    uint64_t bytes;
};

static void forget_oldest(struct archive *archive)
{
    struct archived *oldest = archive->oldest;
    archive->oldest = oldest->newer;
    archive->bytes -= oldest->bytes;
    free(oldest->path);
    free(oldest);
}

void archive_add(struct archive *archive, const struct output_file *file)
{
    struct archived *added = must_alloc(1, sizeof *added);
    added->path = must_strdup(file->path);
    added->inode = file->inode;
    added->bytes = roundup(MAX(file->bytes, 1), DISK_BLOCK_BYTES);
    *(archive->oldest ? &archive->newest->newer : &archive->oldest) = added;
    archive->newest = added;
    archive->bytes += added->bytes;

    while (archive->bytes / ARCHIVE_SIZES > archive->max_bytes && archive->oldest != added) {
        struct stat status;
        /* The name may have passed to a file that is not ours. */
        if (lstat(archive->oldest->path, &status) == 0 && status.st_ino == archive->oldest->inode)
            unlink(archive->oldest->path);
        forget_oldest(archive);
        notice(
            "to keep within --max-size, the traces of processes that ended long ago are removed");
    }
}

void archive_free(struct archive *archive)
{
    while (archive->oldest)
        forget_oldest(archive);
}
