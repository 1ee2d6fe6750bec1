#include "tools/recorder/census.h"

#include "tools/recorder/smaps.h"
#include "tools/support/memory.h"
#include "tools/target/proc.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

/* Rounds come at a quarter of the run's age, within these bounds; but the rest after one is at
 * least REST_FACTOR times the processor time that it took. */
enum { SHORTEST_REST_NS = 10000000, LONGEST_REST_NS = 250000000, REST_FACTOR = 50 };
/* The census keeps open no more than this part of the files that the recorder may. */
enum { DESCRIPTOR_SHARE = 16 };
/* A walk takes milliseconds for each GiB, in which the process cannot map or unmap. */
#define LARGEST_PROCESS_BYTES (UINT64_C(16) << 30)

struct round {
    struct smaps pages;
    uint64_t time_ns;
    uint64_t epoch_us;
    struct round *next;
};

struct census_member {
    /* The census's thread's. */
    pid_t pid;
    int smaps;            /* -1 if it is opened for each round */
    struct smaps counted; /* in the present round */
    bool was_counted;
    struct smaps queued; /* last */

    /* The recording's. */
    bool is_announced;
    struct smaps written;

    /* Under the lock. */
    struct census_member *next;
    bool has_left; /* the census's thread then frees it */
    bool is_too_large;
    struct round *oldest, *newest; /* that wait for the encoder to come to their time */
};

static struct {
    pthread_once_t once;
    pthread_mutex_t lock;
    struct census_member *members; /* others only add at the front */
    size_t spare_descriptors;
} census = {.once = PTHREAD_ONCE_INIT, .lock = PTHREAD_MUTEX_INITIALIZER};

/* The descriptor stays with one image: after exec() or exit() it reads as empty. */
static int open_smaps(pid_t pid)
{
    return proc_open(pid, "smaps", O_RDONLY);
}

/* Returns NULL if the process is out of reach. */
static FILE *open_text(const struct census_member *member)
{
    int descriptor =
        member->smaps >= 0 ? fcntl(member->smaps, F_DUPFD_CLOEXEC, 0) : open_smaps(member->pid);
    if (descriptor < 0)
        return NULL;
    lseek(descriptor, 0, SEEK_SET);
    return must(fdopen(descriptor, "r"));
}

static bool count_pages(struct census_member *member)
{
    pthread_mutex_lock(&census.lock);
    bool is_wanted = !member->is_too_large && !member->has_left;
    pthread_mutex_unlock(&census.lock);
    FILE *text = is_wanted ? open_text(member) : NULL;
    if (!text)
        return false;
    member->counted = smaps_read(text);
    return true;
}

/* The share of one that has ended since it was counted has gone to those counted after it. */
static bool is_alive(const struct census_member *member)
{
    FILE *text = open_text(member);
    if (!text)
        return false;
    char first;
    bool alive = read(fileno(text), &first, 1) == 1;
    fclose(text);
    return alive;
}

/* Returns the first of those that stay. */
static struct census_member *dismiss_leavers(void)
{
    pthread_mutex_lock(&census.lock);
    for (struct census_member **link = &census.members, *member; (member = *link);) {
        if (!member->has_left) {
            link = &member->next;
            continue;
        }
        *link = member->next;
        if (member->smaps >= 0) {
            close(member->smaps);
            census.spare_descriptors++;
        }
        free(member);
    }
    struct census_member *first = census.members;
    pthread_mutex_unlock(&census.lock);
    return first;
}

/* Under the lock. */
static void enqueue(struct census_member *member, struct round stamp)
{
    struct round *round = must_alloc(1, sizeof *round);
    *round = stamp;
    round->pages = member->queued = member->counted;
    *(member->oldest ? &member->newest->next : &member->oldest) = round;
    member->newest = round;
}

static void take_round(void)
{
    struct census_member *first = dismiss_leavers(), *member;
    for (member = first; member; member = member->next)
        member->was_counted = count_pages(member);
    const struct round stamp = {.time_ns = monotonic_ns(),
                                .epoch_us = clock_read_ns(CLOCK_REALTIME) / 1000};
    for (member = first; member; member = member->next)
        member->was_counted = member->was_counted && is_alive(member);

    pthread_mutex_lock(&census.lock);
    for (member = first; member; member = member->next)
        if (member->was_counted && !member->has_left &&
            memcmp(&member->counted, &member->queued, sizeof member->queued) != 0)
            enqueue(member, stamp);
    pthread_mutex_unlock(&census.lock);
}

static void *run(void *argument)
{
    uint64_t start_ns = monotonic_ns();
    for (uint64_t cost_ns = 0;;) {
        uint64_t rest_ns = MIN(SHORTEST_REST_NS + (monotonic_ns() - start_ns) / 4, LONGEST_REST_NS);
        rest_ns = MAX(rest_ns, cost_ns * REST_FACTOR);
        nanosleep(&(struct timespec){(time_t)(rest_ns / 1000000000), (long)(rest_ns % 1000000000)},
                  NULL);
        uint64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        take_round();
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
    pthread_mutex_lock(&census.lock);
    if (pthread_create(&thread, NULL, run, NULL) == 0) {
        pthread_detach(thread);
        census.spare_descriptors = limit.rlim_cur / DESCRIPTOR_SHARE;
    }
    pthread_mutex_unlock(&census.lock);
}

struct census_member *census_join(pid_t pid)
{
    pthread_once(&census.once, start);
    struct census_member *member = must_alloc(1, sizeof *member);
    member->pid = pid;
    pthread_mutex_lock(&census.lock);
    member->smaps = census.spare_descriptors > 0 ? open_smaps(pid) : -1;
    census.spare_descriptors -= member->smaps >= 0;
    member->next = census.members;
    census.members = member;
    pthread_mutex_unlock(&census.lock);
    return member;
}

static void write_changes(struct encoder *encoder, const char *const *keys, const uint64_t *bytes,
                          const uint64_t *before)
{
    for (int kind = 0; kind < PAGE_KINDS; kind++)
        if (bytes[kind] != before[kind])
            memgc_encoder_fact(encoder, encoder->start_ns, keys[kind], bytes[kind], NULL);
}

/* Returns NULL if none is due. */
static struct round *dequeue(struct census_member *member, const struct memgc_trace_usage *usage,
                             uint64_t until_ns)
{
    pthread_mutex_lock(&census.lock);
    member->is_too_large =
        usage->anonymous_bytes + usage->file_bytes + usage->shared_bytes > LARGEST_PROCESS_BYTES;
    struct round *round =
        member->oldest && member->oldest->time_ns <= until_ns ? member->oldest : NULL;
    if (round)
        member->oldest = round->next;
    pthread_mutex_unlock(&census.lock);
    return round;
}

/* The facts take the time of the last event, so that they push no later one out of its own. */
void census_write(struct census_member *member, struct recording *recording, uint64_t until_ns)
{
    static const char *const resident_keys[] = FACTS_OF_PAGES(FACT_RESIDENT);
    static const char *const share_keys[] = FACTS_OF_PAGES(FACT_SHARE);
    struct encoder *encoder = &recording->encoder;
    if (!member->is_announced)
        memgc_encoder_fact(encoder, encoder->start_ns, FACT_CENSUS, 0, NULL);
    member->is_announced = true;

    for (struct round *round; (round = dequeue(member, &recording->usage, until_ns)); free(round)) {
        const struct smaps *pages = &round->pages, *before = &member->written;
        write_changes(encoder, resident_keys, pages->resident_bytes, before->resident_bytes);
        write_changes(encoder, share_keys, pages->share_bytes, before->share_bytes);
        memgc_encoder_fact(encoder, encoder->start_ns, FACT_CENSUS, round->epoch_us, NULL);
        member->written = *pages;
    }
}

void census_leave(struct census_member *member)
{
    pthread_mutex_lock(&census.lock);
    member->has_left = true;
    for (struct round *round; (round = member->oldest); free(round))
        member->oldest = round->next;
    pthread_mutex_unlock(&census.lock);
}
