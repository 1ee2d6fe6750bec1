#include "runtime/preload/preload.h"

#include "runtime/producer/process_state.h"

#include <linux/futex.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { POLL_NS = 100 * 1000 * 1000 };

struct heap_directory snapshots_directory;
static pid_t recorded_pid; /* 0 unless a last snapshot is wanted */

void snapshots_publish(void)
{
    struct snapshot_terms *terms = &memgc_process.channel->snapshots;
    recorded_pid = terms->last_snapshot == LAST_SNAPSHOT_WANTED ? getpid() : 0;
    terms->last_snapshot_address = (uintptr_t)&terms->last_snapshot;
    terms->directory = (uintptr_t)&snapshots_directory;
    /* Under Yama only an ancestor may trace a process, and the recorder is none. */
    if (terms->tracer > 0)
        prctl(PR_SET_PTRACER, (long)terms->tracer, 0L, 0L, 0L);
}

void snapshots_await_last(void)
{
    struct channel *channel = memgc_process.channel;
    _Atomic uint32_t *state = &channel->snapshots.last_snapshot;
    /* A child that was made without the fork handlers still has its parent's channel, but no pool.
     * One of vfork() has both. */
    if (!process_is_sending() || !atomic_load(&memgc_process.producers->gate.pool) ||
        !recorded_pid || getpid() != recorded_pid)
        return;
    KEEP_ERRNO;
    /* A second thread waits too, since it would end the process. */
    if (atomic_compare_exchange_strong(state, &(uint32_t){LAST_SNAPSHOT_WANTED},
                                       LAST_SNAPSHOT_AWAITED))
        bell_set(&channel->doorbell, 1);
    for (uint64_t deadline_ns = monotonic_ns() + CHANNEL_PATIENCE_NS;
         *state == LAST_SNAPSHOT_AWAITED && !(channel->reader & FUTEX_OWNER_DIED) &&
         monotonic_ns() < deadline_ns;)
        bell_wait(state, LAST_SNAPSHOT_AWAITED, monotonic_ns() + POLL_NS);
}
