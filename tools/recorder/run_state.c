#include "tools/recorder/run_state.h"

#include "tools/recorder/notices.h"
#include "tools/support/memory.h"
#include "trace/facts.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DISK_BLOCK_BYTES = 4096, LAST_PACKET_BYTES = 512, RUN_NUMBER_BITS = 48 };

struct ended_trace {
    struct ended_trace *newer;
    char *path;
    ino_t inode;
    uint64_t bytes;
};

int run_start(struct run_state *run, const struct job *job)
{
    *run = (struct run_state){.job = job, .lock = PTHREAD_MUTEX_INITIALIZER};
    run->finished = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (run->finished < 0 || getentropy(&run->number, sizeof run->number) != 0)
        return -errno;
    run->number = run->number >> (64 - RUN_NUMBER_BITS) | 1;
    return 0;
}

static void forget_oldest(struct run_state *run)
{
    struct ended_trace *oldest = run->oldest;
    run->oldest = oldest->newer;
    run->ended_bytes -= oldest->bytes;
    free(oldest->path);
    free(oldest);
}

void run_clear(struct run_state *run)
{
    while (run->oldest)
        forget_oldest(run);
    close(run->finished);
}

void run_lose_process(struct run_state *run, int error, const char *consequence)
{
    run->unrecorded++;
    notice_failure(error, consequence);
}

static void remove_oldest(struct run_state *run)
{
    struct stat status;
    /* The name may have passed to a file that is not ours. */
    if (lstat(run->oldest->path, &status) == 0 && status.st_ino == run->oldest->inode &&
        unlink(run->oldest->path) == 0)
        run->removed++;
    forget_oldest(run);
    notice("to keep within --max-size, the traces of processes that ended long ago are removed");
}

void run_make_room(struct run_state *run, const struct output_file *file, bool is_permanent)
{
    if (run->job->max_bytes == 0)
        return;
    uint64_t bytes = roundup(file->bytes + LAST_PACKET_BYTES, DISK_BLOCK_BYTES);
    pthread_mutex_lock(&run->lock);
    run->ended_bytes += bytes;
    while (run->oldest && howmany(run->ended_bytes, ENDED_TRACES_FACTOR) > run->job->max_bytes)
        remove_oldest(run);
    if (!is_permanent) {
        struct ended_trace *added = must_alloc(1, sizeof *added);
        *added = (struct ended_trace){NULL, must_strdup(file->path), file->inode, bytes};
        *(run->oldest ? &run->newest->newer : &run->oldest) = added;
        run->newest = added;
    }
    pthread_mutex_unlock(&run->lock);
}

static void write_count(struct encoder *encoder, const char *key, uint64_t count, uint64_t *written)
{
    if (count != *written)
        memgc_encoder_fact(encoder, 0, key, count, NULL);
    *written = count;
}

void run_write_losses(const struct run_state *run, struct encoder *encoder,
                      struct run_losses *written)
{
    write_count(encoder, FACT_UNRECORDED, run->unrecorded, &written->unrecorded);
    write_count(encoder, FACT_REMOVED, run->removed, &written->removed);
}
