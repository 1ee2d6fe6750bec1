/* Measures a process's resident set now and then, and when it says that it is exiting.
 *
 * It has a thread of its own, because the encoder may be seconds behind, reading symbols or copying
 * a flight recorder's file. Readings wait until the encoder has come to their time.
 */
#include "tools/recorder/session.h"

#include "tools/support/memory.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

struct reading {
    uint64_t time_ns;
    struct memgc_trace_usage usage;
};

struct meter {
    struct recording *recording;
    pthread_t thread;
    atomic_bool stopping;
    _Atomic uint64_t oldest_ns; /* of the readings, or UINT64_MAX; it spares the encoder the lock */

    pthread_mutex_t lock;
    struct reading *readings;
    size_t count, capacity;
};

static void take_reading(struct meter *meter)
{
    struct reading reading = {.usage = memgc_recording_measure(meter->recording)};
    reading.time_ns = monotonic_ns();
    pthread_mutex_lock(&meter->lock);
    meter->readings =
        must_grow(meter->readings, &meter->capacity, meter->count + 1, sizeof reading);
    meter->readings[meter->count++] = reading;
    meter->oldest_ns = meter->readings[0].time_ns;
    pthread_mutex_unlock(&meter->lock);
}

static void *run(void *argument)
{
    struct meter *meter = argument;
    _Atomic uint32_t *bell = &meter->recording->channel->meter_bell;
    while (!meter->stopping) {
        bool asked = *bell != 0;
        take_reading(meter);
        if (asked)
            bell_set(bell, 0);
        if (!meter->stopping)
            bell_wait(bell, 0, memgc_recording_next_tick_ns(meter->recording));
    }
    return NULL;
}

struct meter *meter_start(struct recording *recording)
{
    struct meter *meter = must_alloc(1, sizeof *meter);
    *meter = (struct meter){
        .recording = recording, .oldest_ns = UINT64_MAX, .lock = PTHREAD_MUTEX_INITIALIZER};
    int error = pthread_create(&meter->thread, NULL, run, meter);
    if (!error)
        return meter;
    free(meter);
    errno = error;
    return NULL;
}

void meter_write(struct meter *meter, uint64_t until_ns)
{
    while (meter && atomic_load_explicit(&meter->oldest_ns, memory_order_relaxed) < until_ns) {
        pthread_mutex_lock(&meter->lock);
        struct reading reading = meter->readings[0];
        memmove(meter->readings, meter->readings + 1, --meter->count * sizeof reading);
        meter->oldest_ns = meter->count > 0 ? meter->readings[0].time_ns : UINT64_MAX;
        pthread_mutex_unlock(&meter->lock);
        memgc_recording_write_usage(meter->recording, reading.time_ns, reading.usage);
    }
}

void meter_stop(struct meter *meter)
{
    if (!meter)
        return;
    meter->stopping = true;
    bell_set(&meter->recording->channel->meter_bell, 1);
    pthread_join(meter->thread, NULL);
    meter_write(meter, UINT64_MAX);
    free(meter->readings);
    free(meter);
}
