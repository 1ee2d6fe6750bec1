/* Measures a process's resident set now and then, and when it says that it is exiting.
 *
 * The crew's watcher takes the readings, because the encoder may be seconds behind, reading
 * symbols. They wait until the encoder has come to their time.
 */
#include "tools/recorder/session.h"

#include "tools/recorder/census.h"
#include "tools/recorder/resident_pages.h"
#include "tools/support/memory.h"

#include <pthread.h>
#include <stdlib.h>

struct reading {
    uint64_t time_ns;
    struct memgc_trace_usage usage;
    struct resident_pages *pages; /* may be NULL */
};

struct meter {
    struct recording *recording;
    struct census_member *census;
    uint64_t pages_due_ns;
    _Atomic uint64_t oldest_ns; /* of the readings, or UINT64_MAX; it spares the encoder the lock */

    pthread_mutex_t lock;
    struct reading *readings;
    size_t count, capacity;
};

void meter_start(struct meter *meter)
{
    meter->census = census_join(meter->recording->pid);
}

void meter_read(struct meter *meter)
{
    struct reading reading = {.usage = memgc_recording_measure(meter->recording)};
    reading.pages = resident_pages_read(meter->recording, &meter->pages_due_ns);
    reading.time_ns = monotonic_ns();
    pthread_mutex_lock(&meter->lock);
    meter->readings =
        must_grow(meter->readings, &meter->capacity, meter->count + 1, sizeof reading);
    meter->readings[meter->count++] = reading;
    meter->oldest_ns = meter->readings[0].time_ns;
    pthread_mutex_unlock(&meter->lock);
}

struct meter *meter_create(struct recording *recording)
{
    struct meter *meter = must_alloc(1, sizeof *meter);
    *meter = (struct meter){
        .recording = recording, .oldest_ns = UINT64_MAX, .lock = PTHREAD_MUTEX_INITIALIZER};
    return meter;
}

void meter_write(struct meter *meter, uint64_t until_ns)
{
    while (atomic_load_explicit(&meter->oldest_ns, memory_order_relaxed) < until_ns) {
        pthread_mutex_lock(&meter->lock);
        struct reading reading = meter->readings[0];
        memmove(meter->readings, meter->readings + 1, --meter->count * sizeof reading);
        meter->oldest_ns = meter->count > 0 ? meter->readings[0].time_ns : UINT64_MAX;
        pthread_mutex_unlock(&meter->lock);
        census_write(meter->census, meter->recording, reading.time_ns);
        resident_pages_write(reading.pages, &meter->recording->encoder, reading.time_ns);
        memgc_recording_write_usage(meter->recording, reading.time_ns, reading.usage);
    }
}

void meter_destroy(struct meter *meter)
{
    if (meter->census)
        census_leave(meter->census);
    for (size_t i = 0; i < meter->count; i++)
        resident_pages_free(meter->readings[i].pages);
    free(meter->readings);
    free(meter);
}
