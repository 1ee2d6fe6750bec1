#include "tools/recorder/pages/page_counts.h"

#include "tools/support/memory.h"
#include "tools/target/page_kinds.h"
#include "tools/target/proc.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

/* The rest between rounds is a quarter of the run's age, within these bounds; but it is at least
 * REST_FACTOR times the processor time that the last round took. */
enum { SHORTEST_REST_NS = 10000000, LONGEST_REST_NS = 250000000, REST_FACTOR = 50 };
/* At most one part in so many of the recorder's descriptors is used to keep smaps files open. */
enum { DESCRIPTOR_SHARE = 16 };
/* A walk takes milliseconds for each GiB, in which the process cannot map or unmap. */
#define LARGEST_PROCESS_BYTES (UINT64_C(16) << 30)

struct page_count {
    struct page_kinds pages;
    uint64_t time_ns;
    uint64_t epoch_us;
    struct page_count *next;
};

struct counted_process {
    /* Only the counting thread touches these. */
    pid_t pid;
    int smaps; /* reads as empty after exec() or exit(); -1 if it is opened for each round */
    struct page_kinds counted; /* in the present round */
    bool was_counted;
    struct page_kinds queued; /* the last that was put in the queue */

    /* Only the worker that has the recording touches these. */
    bool is_announced;
    struct page_kinds written;

    /* Under the lock. */
    struct counted_process *next;
    bool has_left; /* the counting thread then frees it */
    bool is_too_large;
    struct page_count *oldest, *newest; /* that wait for the encoder to come to their time */
};

static struct {
    pthread_once_t once;
    pthread_mutex_t lock;
    struct counted_process *processes; /* others only add at the front */
    size_t spare_descriptors;
} counter = {.once = PTHREAD_ONCE_INIT, .lock = PTHREAD_MUTEX_INITIALIZER};

/* Returns NULL if the process is out of reach. */
static FILE *open_text(const struct counted_process *process)
{
    if (process->smaps < 0)
        return proc_open_stream(process->pid, "smaps");
    int descriptor = fcntl(process->smaps, F_DUPFD_CLOEXEC, 0);
    if (descriptor < 0)
        return NULL;
    lseek(descriptor, 0, SEEK_SET);
    return must(fdopen(descriptor, "r"));
}

static bool count_pages(struct counted_process *process)
{
    pthread_mutex_lock(&counter.lock);
    bool is_wanted = !process->is_too_large && !process->has_left;
    pthread_mutex_unlock(&counter.lock);
    FILE *text = is_wanted ? open_text(process) : NULL;
    if (!text)
        return false;
    process->counted = page_kinds_read(process->pid, text);
    return true;
}

/* A process that ends during a round must be left out. Its share of each page has passed to those
 * that were counted after it, and would be added twice. */
static bool is_alive(const struct counted_process *process)
{
    FILE *text = open_text(process);
    if (!text)
        return false;
    char first;
    bool alive = read(fileno(text), &first, 1) == 1;
    fclose(text);
    return alive;
}

/* Frees the processes that have left, and returns the first of the rest. */
static struct counted_process *remove_departed(void)
{
    pthread_mutex_lock(&counter.lock);
    for (struct counted_process **link = &counter.processes, *process; (process = *link);) {
        if (!process->has_left) {
            link = &process->next;
            continue;
        }
        *link = process->next;
        if (process->smaps >= 0) {
            close(process->smaps);
            counter.spare_descriptors++;
        }
        free(process);
    }
    struct counted_process *first = counter.processes;
    pthread_mutex_unlock(&counter.lock);
    return first;
}

/* Under the lock. */
static void enqueue(struct counted_process *process, struct page_count stamp)
{
    struct page_count *round = must_alloc(1, sizeof *round);
    *round = stamp;
    round->pages = process->queued = process->counted;
    *(process->oldest ? &process->newest->next : &process->oldest) = round;
    process->newest = round;
}

static void count_all(void)
{
    struct counted_process *first = remove_departed(), *process;
    for (process = first; process; process = process->next)
        process->was_counted = count_pages(process);
    const struct page_count stamp = {.time_ns = monotonic_ns(),
                                     .epoch_us = clock_read_ns(CLOCK_REALTIME) / 1000};
    for (process = first; process; process = process->next)
        process->was_counted = process->was_counted && is_alive(process);

    pthread_mutex_lock(&counter.lock);
    for (process = first; process; process = process->next)
        if (process->was_counted && !process->has_left &&
            memcmp(&process->counted, &process->queued, sizeof process->queued) != 0)
            enqueue(process, stamp);
    pthread_mutex_unlock(&counter.lock);
}

static void *count_periodically(void *argument)
{
    uint64_t start_ns = monotonic_ns();
    for (uint64_t cost_ns = 0;;) {
        uint64_t rest_ns = MIN(SHORTEST_REST_NS + (monotonic_ns() - start_ns) / 4, LONGEST_REST_NS);
        rest_ns = MAX(rest_ns, cost_ns * REST_FACTOR);
        struct timespec rest = timespec_of(rest_ns);
        nanosleep(&rest, NULL);
        uint64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        count_all();
        cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    }
    return argument;
}

/* Without the thread the traces lack these facts, and the report says so. */
static void start(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    pthread_t thread;
    pthread_mutex_lock(&counter.lock);
    if (pthread_create(&thread, NULL, count_periodically, NULL) == 0) {
        pthread_detach(thread);
        counter.spare_descriptors = limit.rlim_cur / DESCRIPTOR_SHARE;
    }
    pthread_mutex_unlock(&counter.lock);
}

struct counted_process *page_counts_join(pid_t pid)
{
    pthread_once(&counter.once, start);
    struct counted_process *process = must_alloc(1, sizeof *process);
    process->pid = pid;
    pthread_mutex_lock(&counter.lock);
    process->smaps = counter.spare_descriptors > 0 ? proc_open(pid, "smaps", O_RDONLY) : -1;
    counter.spare_descriptors -= process->smaps >= 0;
    process->next = counter.processes;
    counter.processes = process;
    pthread_mutex_unlock(&counter.lock);
    return process;
}

static void write_changes(struct encoder *encoder, const char *const *keys, const uint64_t *bytes,
                          const uint64_t *before)
{
    for (int kind = 0; kind < PAGE_KINDS; kind++)
        if (bytes[kind] != before[kind])
            memgc_encoder_fact(encoder, encoder->start_ns, keys[kind], bytes[kind], NULL);
}

/* Returns NULL if none is due. */
static struct page_count *dequeue(struct counted_process *process,
                                  const struct memgc_trace_usage *usage, uint64_t until_ns)
{
    pthread_mutex_lock(&counter.lock);
    process->is_too_large =
        usage->anonymous_bytes + usage->file_bytes + usage->shared_bytes > LARGEST_PROCESS_BYTES;
    struct page_count *round =
        process->oldest && process->oldest->time_ns <= until_ns ? process->oldest : NULL;
    if (round)
        process->oldest = round->next;
    pthread_mutex_unlock(&counter.lock);
    return round;
}

/* Times in a trace cannot go back, so a fact with its own time could delay events that are still to
 * be encoded. These take the time of the last event instead, and FACT_CENSUS holds the true one. */
void page_counts_write(struct counted_process *process, struct recording *recording,
                       uint64_t until_ns)
{
    static const char *const resident_keys[] = FACTS_OF_PAGES(FACT_RESIDENT);
    static const char *const share_keys[] = FACTS_OF_PAGES(FACT_SHARE);
    struct encoder *encoder = &recording->encoder;
    if (!process->is_announced)
        memgc_encoder_fact(encoder, encoder->start_ns, FACT_CENSUS, 0, NULL);
    process->is_announced = true;

    for (struct page_count *round; (round = dequeue(process, &recording->usage, until_ns));
         free(round)) {
        const struct page_kinds *pages = &round->pages, *before = &process->written;
        write_changes(encoder, resident_keys, pages->resident_bytes, before->resident_bytes);
        write_changes(encoder, share_keys, pages->share_bytes, before->share_bytes);
        memgc_encoder_fact(encoder, encoder->start_ns, FACT_CENSUS, round->epoch_us, NULL);
        process->written = *pages;
    }
}

void page_counts_leave(struct counted_process *process)
{
    pthread_mutex_lock(&counter.lock);
    process->has_left = true;
    for (struct page_count *round; (round = process->oldest); free(round))
        process->oldest = round->next;
    pthread_mutex_unlock(&counter.lock);
}
