#include "tools/recorder/pages/rss_readings.h"

#include "tools/recorder/pages/page_counts.h"
#include "tools/support/memory.h"
#include "tools/target/memory_files.h"
#include "tools/target/resident_pages.h"
#include "trace/facts.h"

#include <pthread.h>
#include <stdlib.h>

/* Finding the resident pages takes one part in so many of a core, as does measuring files. */
enum { TIME_SHARE = 100 };

struct rss_reading {
    uint64_t time_ns;
    struct memgc_trace_usage usage;
    bool has_runs, files_have_changed;
    uint64_t files_bytes;
    struct resident_run *runs;
    size_t run_count, run_capacity;
};

struct rss_readings {
    struct recording *recording;
    struct counted_process *counted;
    uint64_t pages_due_ns, files_due_ns;
    uint64_t files_bytes;
    _Atomic uint64_t oldest_ns; /* of the readings, or UINT64_MAX; it spares the encoder the lock */

    pthread_mutex_t lock;
    struct rss_reading *readings;
    size_t count, capacity;
};

void rss_readings_start(struct rss_readings *rss)
{
    rss->counted = page_counts_join(rss->recording->pid);
}

static void add_run(void *context, struct span span, uint64_t resident_bytes)
{
    struct rss_reading *reading = context;
    const struct resident_run run = {span.start, span.end, resident_bytes};
    struct resident_run *last = reading->run_count ? &reading->runs[reading->run_count - 1] : NULL;
    if (last && run.start < last->end) /* the areas changed while they were read */
        return;
    if (last && last->end == run.start && last->resident_bytes == last->end - last->start &&
        run.resident_bytes == run.end - run.start) {
        last->end = run.end;
        last->resident_bytes += run.resident_bytes;
        return;
    }
    APPEND(reading->runs, reading->run_count, reading->run_capacity, run);
}

/* When to repeat the work that began at this CPU time of the thread. */
static uint64_t next_due_ns(uint64_t start_ns)
{
    return monotonic_ns() + TIME_SHARE * (clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
}

/* Only for a process that has mappings of its own. The last reading, at its exit, is always due. */
static void find_runs(struct rss_readings *rss, struct rss_reading *reading)
{
    const struct channel *channel = rss->recording->channel;
    if (!channel->has_mappings || (monotonic_ns() < rss->pages_due_ns && !channel->meter_bell))
        return;
    uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    reading->has_runs = resident_pages_visit(rss->recording->pid, add_run, reading);
    rss->pages_due_ns = next_due_ns(start_ns);
}

/* A process that is exiting is not kept waiting for this. */
static void measure_files(struct rss_readings *rss, struct rss_reading *reading)
{
    if (monotonic_ns() < rss->files_due_ns || rss->recording->channel->meter_bell)
        return;
    uint64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    if (memory_files_measure(rss->recording->pid, &reading->files_bytes)) {
        reading->files_have_changed = reading->files_bytes != rss->files_bytes;
        rss->files_bytes = reading->files_bytes;
    }
    rss->files_due_ns = next_due_ns(start_ns);
}

void rss_readings_take(struct rss_readings *rss)
{
    struct rss_reading reading = {.usage = memgc_recording_measure(rss->recording)};
    find_runs(rss, &reading);
    measure_files(rss, &reading);
    reading.time_ns = monotonic_ns();
    pthread_mutex_lock(&rss->lock);
    APPEND(rss->readings, rss->count, rss->capacity, reading);
    rss->oldest_ns = rss->readings[0].time_ns;
    pthread_mutex_unlock(&rss->lock);
}

struct rss_readings *rss_readings_create(struct recording *recording)
{
    struct rss_readings *rss = must_alloc(1, sizeof *rss);
    *rss = (struct rss_readings){
        .recording = recording, .oldest_ns = UINT64_MAX, .lock = PTHREAD_MUTEX_INITIALIZER};
    return rss;
}

void rss_readings_write(struct rss_readings *rss, uint64_t until_ns)
{
    while (atomic_load_explicit(&rss->oldest_ns, memory_order_relaxed) < until_ns) {
        pthread_mutex_lock(&rss->lock);
        struct rss_reading reading = rss->readings[0];
        memmove(rss->readings, rss->readings + 1, --rss->count * sizeof reading);
        rss->oldest_ns = rss->count > 0 ? rss->readings[0].time_ns : UINT64_MAX;
        pthread_mutex_unlock(&rss->lock);
        page_counts_write(rss->counted, rss->recording, reading.time_ns);
        if (reading.has_runs)
            memgc_mappings_write_resident(&rss->recording->encoder, reading.time_ns, reading.runs,
                                          reading.run_count);
        free(reading.runs);
        if (reading.files_have_changed)
            memgc_encoder_fact(&rss->recording->encoder, reading.time_ns, FACT_MEMORY_FILES,
                               reading.files_bytes, NULL);
        memgc_recording_write_usage(rss->recording, reading.time_ns, reading.usage);
    }
}

void rss_readings_destroy(struct rss_readings *rss)
{
    if (rss->counted)
        page_counts_leave(rss->counted);
    for (size_t i = 0; i < rss->count; i++)
        free(rss->readings[i].runs);
    free(rss->readings);
    free(rss);
}
