#include "tools/recorder/run_state.h"

#include "encoder/recording.h"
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

/* A build may run one static program a million times. So many unrecorded processes are named, and
 * after those, only the first with each new reason, up to the second bound. */
enum { MOST_NAMED = 64, MOST_REASONS = 256 };

struct unrecorded_name {
    pid_t pid;
    char *program;
    const char *reason; /* one of `unrecorded_reasons` */
};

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
    for (size_t i = 0; i < run->name_count; i++)
        free(run->names[i].program);
    free(run->names);
    interner_free(&run->unrecorded_reasons);
    map_free(&run->unrecorded_pids);
    close(run->finished);
}

/* The caller holds the lock. */
static void keep_name(struct run_state *run, pid_t pid, const char *program, const char *reason)
{
    size_t known = run->unrecorded_reasons.count;
    if (known == MOST_REASONS)
        return;
    reason = intern_text(&run->unrecorded_reasons, reason);
    if (run->name_count < MOST_NAMED || run->unrecorded_reasons.count > known)
        APPEND(run->names, run->name_count, run->name_capacity,
               (struct unrecorded_name){pid, must_strdup(program), reason});
}

/* Returns false if it has been counted: the recorder can learn of one process in several ways. */
static bool count_unrecorded(struct run_state *run, pid_t pid, const char *program,
                             const char *reason)
{
    pthread_mutex_lock(&run->lock);
    bool is_new = pid <= 0 || !map_get(&run->unrecorded_pids, (uint64_t)pid);
    if (is_new) {
        map_set(&run->unrecorded_pids, (uint64_t)MAX(pid, 0), 1);
        keep_name(run, MAX(pid, 0), program, reason);
        run->unrecorded++;
    }
    pthread_mutex_unlock(&run->lock);
    return is_new;
}

void run_miss_process(struct run_state *run, pid_t pid, const char *program, const char *reason)
{
    if (count_unrecorded(run, pid, program, reason))
        notice(reason);
}

void run_lose_process(struct run_state *run, pid_t pid, const char *program, int error)
{
    static const char consequence[] = "a process is not recorded";
    char *reason = must_format("%s: %s", consequence, memgc_recording_strerror(error));
    count_unrecorded(run, pid, program, reason);
    free(reason);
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

/* The reason is a note too, which every view shows. */
static void write_name(struct encoder *encoder, const struct unrecorded_name *name)
{
    char *text = must_format("%s\n%s", name->program, name->reason);
    for (char *at = text + strlen(name->program) + 1; (at = strchr(at, '\n'));)
        *at = ' ';
    memgc_encoder_fact(encoder, 0, FACT_UNRECORDED_PROCESS, (uint64_t)name->pid, text);
    free(text);
    memgc_encoder_write(
        encoder, 0, &(struct memgc_trace_event){.kind = MEMGC_TRACE_NOTE, .note = name->reason});
}

/* Returns false if all are written. */
static bool take_name(struct run_state *run, struct unrecorded_name *name)
{
    pthread_mutex_lock(&run->lock);
    bool is_left = run->names_written < run->name_count;
    if (is_left)
        *name = run->names[run->names_written++];
    pthread_mutex_unlock(&run->lock);
    return is_left;
}

void run_write_losses(struct run_state *run, struct encoder *encoder, struct run_losses *written)
{
    for (struct unrecorded_name name; !encoder->error && take_name(run, &name);)
        write_name(encoder, &name);
    write_count(encoder, FACT_UNRECORDED, run->unrecorded, &written->unrecorded);
    write_count(encoder, FACT_REMOVED, run->removed, &written->removed);
}
