#include "tools/recorder/descendants.h"

#include "base/clock.h"
#include "tools/recorder/recorder.h"
#include "tools/support/map.h"
#include "tools/support/memory.h"
#include "tools/target/proc.h"
#include "tools/target/process_tree.h"
#include "trace/facts.h"

#include <signal.h>
#include <stdlib.h>

#define LISTING_PERIOD_NS NS_PER_SECOND
#define NEVER UINT64_MAX

struct descendants {
    const struct job *job;
    char *library;
    struct attach_terms terms;
    int control;
    struct process_list before; /* the attach; only without --children */

    /* Of each process that has been dealt with: since when it is recorded, by CLOCK_BOOTTIME. */
    struct map numbers; /* from its pid to its place in `since_ns`, plus one */
    uint64_t *since_ns;
    size_t count, capacity;
    uint64_t listing_due_ns;
};

struct descendants *descendants_create(const struct job *job, const char *library,
                                       const struct attach_terms *terms, int control)
{
    struct descendants *descendants = must_alloc(1, sizeof *descendants);
    *descendants = (struct descendants){
        .job = job, .library = must_strdup(library), .terms = *terms, .control = control};
    /* The first process's keeper hears of all that join, and takes the library out of them. */
    descendants->terms.joined_pids = -1;
    if (!job->children)
        descendants->before = process_tree_below(job->program);
    return descendants;
}

void descendants_destroy(struct descendants *descendants)
{
    map_free(&descendants->numbers);
    free(descendants->since_ns);
    free(descendants->before.items);
    free(descendants->library);
    free(descendants);
}

/* One that has ended meanwhile is no loss. */
static void leave_out(const struct descendants *descendants, pid_t pid, const char *reason)
{
    char *program = proc_link(pid, "exe");
    if (proc_living_thread(pid))
        recorder_tell_of_unrecorded(descendants->control, pid, program ? program : "", reason);
    free(program);
}

static void leave_all_out(const struct descendants *descendants)
{
    size_t count = descendants->before.count;
    char *reason = must_format(
        "process %d has %zu %s not recorded; " UNRECORDED_ADD_CHILDREN " to follow %s",
        descendants->job->program, count,
        count == 1 ? "descendant, which is" : "descendants, which are", count == 1 ? "it" : "them");
    for (size_t i = 0; i < count; i++)
        leave_out(descendants, descendants->before.items[i].pid, reason);
    free(reason);
}

static void remember(struct descendants *descendants, pid_t pid, uint64_t since_ns)
{
    APPEND(descendants->since_ns, descendants->count, descendants->capacity, since_ns);
    map_set(&descendants->numbers, (uint64_t)pid, descendants->count);
}

static void attach(struct descendants *descendants, pid_t pid)
{
    struct attachment attachment;
    char *refusal = attachment_begin(&attachment, pid, descendants->library, &descendants->terms);
    remember(descendants, pid, refusal ? NEVER : clock_read_ns(CLOCK_BOOTTIME));
    if (refusal) {
        leave_out(descendants, pid, refusal);
        descendants->listing_due_ns = monotonic_ns() + LISTING_PERIOD_NS;
    } else {
        attachment_end(&attachment);
    }
    free(refusal);
}

static bool is_interrupted(void)
{
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, SIGINT) || sigismember(&pending, SIGTERM);
}

/* Returns whether it tried any attach, after which there may be children that it has not seen. */
static bool attach_new_ones(struct descendants *descendants)
{
    bool has_tried = false;
    struct process_list list = process_tree_below(descendants->job->program);
    for (const struct listed_process *each = list.items; each && each < list.items + list.count;
         each++) {
        uint32_t parent = map_get(&descendants->numbers, (uint64_t)each->parent);
        if (!parent || map_get(&descendants->numbers, (uint64_t)each->pid))
            continue;
        if (each->start_ns > descendants->since_ns[parent - 1]) {
            remember(descendants, each->pid, 0);
        } else if (is_interrupted()) {
            leave_out(descendants, each->pid, "the recording was ended before it reached a child");
            remember(descendants, each->pid, NEVER);
        } else {
            attach(descendants, each->pid);
            has_tried = true;
        }
    }
    free(list.items);
    return has_tried;
}

void descendants_follow(struct descendants *descendants)
{
    /* A parent that is not recorded may fork without end, so the listings of one call are bounded.
     */
    enum { MOST_LISTINGS = 4 };
    if (monotonic_ns() < descendants->listing_due_ns)
        return;
    bool is_first_call = descendants->count == 0;
    descendants->listing_due_ns = is_first_call ? NEVER : monotonic_ns() + LISTING_PERIOD_NS;
    if (is_first_call)
        remember(descendants, descendants->job->program, clock_read_ns(CLOCK_BOOTTIME));
    if (!descendants->job->children) {
        leave_all_out(descendants);
        return;
    }
    for (int listing = 0; listing < MOST_LISTINGS; listing++)
        if (!attach_new_ones(descendants))
            return;
    descendants->listing_due_ns = monotonic_ns() + LISTING_PERIOD_NS;
}
