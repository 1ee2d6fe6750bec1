#include "tools/recorder/snapshots.h"

#include "tools/recorder/notices.h"
#include "tools/support/memory.h"
#include "tools/target/proc.h"
#include "trace/facts.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    /* At once. Each takes two processes of the user's limit, and a build can ask for hundreds. */
    MOST_SEARCHES = 4,
    FINDINGS_PER_STEP = 4096,
};

static atomic_int search_count;

void snapshots_start(struct snapshots *snapshots, const struct job *job,
                     struct recording *recording)
{
    *snapshots = (struct snapshots){.job = job, .recording = recording};
    recording->searches_outside = true;
    struct snapshot_terms *terms = &recording->channel->snapshots;
    terms->last_snapshot = job->paths ? LAST_SNAPSHOT_WANTED : LAST_SNAPSHOT_NONE;
    /* Yama may let a process be traced only by an ancestor, or by one that it names. In another pid
     * namespace, our pid would name some other process. */
    bool must_name_us = proc_yama_scope() == YAMA_DESCENDANTS &&
                        proc_namespace(recording->pid, "pid") == proc_namespace(getpid(), "pid");
    terms->tracer = must_name_us ? getpid() : 0;
}

static void refuse(struct snapshots *snapshots, enum allocator heap, uint64_t time_ns,
                   const char *reason)
{
    memgc_encoder_fact(&snapshots->recording->encoder, time_ns, FACT_PATHS_REFUSED,
                       allocator_traits(heap)->snapshot_heap, reason);
    snapshots->was_shown[heap] = true;
    if (snapshots->is_last) {
        char *text = must_format("a process has no snapshot at %s: %s",
                                 snapshots->is_at_exit ? "exit" : "the end", reason);
        notice(text);
        free(text);
    }
}

static void allow_exit(struct snapshots *snapshots)
{
    if (snapshots->is_at_exit)
        bell_set(&snapshots->recording->channel->snapshots.last_snapshot, LAST_SNAPSHOT_NONE);
}

static void end_search(struct snapshots *snapshots)
{
    if (snapshots->findings)
        fclose(snapshots->findings);
    snapshots->findings = NULL;
    snapshots->is_open = false;
    snapshots->recording->searched = snapshots->request;
    memgc_encoder_expect_paths(&snapshots->recording->encoder, 0, 0);
    search_count--;
    allow_exit(snapshots);
}

static pid_t start_searcher(const struct snapshots *snapshots)
{
    const struct snapshot_terms *terms = &snapshots->recording->channel->snapshots;
    const struct search_request request = {
        .pid = snapshots->recording->pid,
        .directory = terms->directory,
        .exit_gate = snapshots->is_at_exit ? terms->last_snapshot_address : 0,
        .debuginfod = snapshots->job->debuginfod,
        .through_file = !snapshots->is_at_exit &&
                        snapshots->request != snapshots->recording->searched &&
                        snapshots->recording->wants_file,
    };
    return searcher_start(&request, fileno(snapshots->findings));
}

/* Ends a search that has no findings. It frees the reason. */
static void fail_search(struct snapshots *snapshots, uint64_t time_ns, char *reason)
{
    refuse(snapshots, FIRST_SEARCHED, time_ns, reason);
    free(reason);
    end_search(snapshots);
}

static bool has_passed_size(const struct snapshots *snapshots)
{
    const struct memgc_trace_usage *usage = &snapshots->recording->usage;
    return snapshots->job->paths_at_bytes > 0 && !snapshots->has_sized &&
           usage->anonymous_bytes + usage->file_bytes + usage->shared_bytes >
               snapshots->job->paths_at_bytes;
}

static void begin_search(struct snapshots *snapshots, uint64_t time_ns, bool is_stopping)
{
    struct recording *recording = snapshots->recording;
    bool wants_last = snapshots->job->paths && !snapshots->has_last;
    bool is_at_exit =
        wants_last && recording->channel->snapshots.last_snapshot == LAST_SNAPSHOT_AWAITED;
    bool is_last = is_at_exit || (wants_last && is_stopping), is_sized = has_passed_size(snapshots);
    if (!is_last && (is_stopping || (!is_sized && recording->asked == snapshots->request)))
        return;
    if (++search_count > MOST_SEARCHES) {
        search_count--;
        return;
    }
    /* A libmemgc heap takes its own. At an exit, it does so unasked. */
    if (!is_at_exit && (is_last || is_sized))
        recording->channel->path_requests++;
    snapshots->request = recording->asked;
    snapshots->is_last = is_last;
    snapshots->is_at_exit = is_at_exit;
    snapshots->has_last |= is_last;
    snapshots->has_sized |= is_sized;
    snapshots->has_copy = false;
    memgc_encoder_expect_paths(&recording->encoder, time_ns, UINT64_MAX);
    int memory = memfd_create("memgc-findings", MFD_CLOEXEC);
    snapshots->findings = memory < 0 ? NULL : must(fdopen(memory, "r"));
    snapshots->searcher = snapshots->findings ? start_searcher(snapshots) : -1;
    if (snapshots->searcher < 0) {
        snapshots->searcher = 0;
        fail_search(snapshots, time_ns, searcher_explain_start(errno));
    }
}

/* The searcher writes nothing until it has its copy. A block that is born after the turn that sees
 * this cannot be in the snapshot, so its death need not be remembered. */
static void follow_copy(struct snapshots *snapshots, uint64_t time_ns)
{
    struct encoder *encoder = &snapshots->recording->encoder;
    struct stat status;
    if (!snapshots->has_copy)
        snapshots->has_copy =
            fstat(fileno(snapshots->findings), &status) == 0 && status.st_size > 0;
    else if (encoder->searched_below == UINT64_MAX)
        memgc_encoder_expect_paths(encoder, time_ns, encoder->next_block + 1);
}

static void check_searcher(struct snapshots *snapshots, uint64_t time_ns)
{
    int status = 0;
    if (waitpid(snapshots->searcher, &status, WNOHANG) == 0) {
        follow_copy(snapshots, time_ns);
        return;
    }
    snapshots->searcher = 0;
    allow_exit(snapshots);
    rewind(snapshots->findings);
    char *reason = searcher_explain_end(status);
    if (reason)
        fail_search(snapshots, time_ns, reason);
}

static bool has_samples(const struct snapshots *snapshots, enum allocator allocator)
{
    return snapshots->recording->encoder.allocators & 1u << allocator;
}

/* The heap that the user is likeliest to ask about. Nearly every program uses the first, so that is
 * the answer only if no other has samples. */
static enum allocator main_heap(const struct snapshots *snapshots)
{
    enum allocator found = FIRST_SEARCHED;
    for (enum allocator it = found; it; it = searched_after(it))
        if (has_samples(snapshots, it))
            found = it;
    return found;
}

/* An empty snapshot is left out, unless it replaces one or there would be no answer at all.
 * libmemgc gives its own answer. */
static bool is_worth_showing(const struct snapshots *snapshots, enum allocator heap)
{
    bool is_only_answer = heap == main_heap(snapshots) &&
                          (heap != FIRST_SEARCHED || !has_samples(snapshots, ALLOCATOR_MEMGC));
    return snapshots->was_shown[heap] || is_only_answer;
}

static void write_begin_or_end(struct snapshots *snapshots, enum memgc_trace_kind kind,
                               uint64_t time_ns)
{
    snapshots->is_open = kind == MEMGC_TRACE_PATHS_BEGIN;
    snapshots->was_shown[snapshots->heap] = true;
    memgc_encoder_write(
        &snapshots->recording->encoder, time_ns,
        &(struct memgc_trace_event){.kind = kind,
                                    .heap = allocator_traits(snapshots->heap)->snapshot_heap});
}

static void write_tally(struct snapshots *snapshots, const struct memgc_trace_tally *tally,
                        uint64_t time_ns)
{
    memgc_encoder_write(&snapshots->recording->encoder, time_ns,
                        &(struct memgc_trace_event){.kind = MEMGC_TRACE_TALLY, .tally = *tally});
}

/* A snapshot begins in the trace only once it has something to show. */
static void open_snapshot(struct snapshots *snapshots, uint64_t time_ns)
{
    if (!snapshots->is_open)
        write_begin_or_end(snapshots, MEMGC_TRACE_PATHS_BEGIN, time_ns);
}

static void write_finding(struct snapshots *snapshots, const struct search_finding *finding,
                          uint64_t time_ns)
{
    enum allocator heap = finding_allocator(finding);
    switch (finding->kind) {
    case FINDING_REFUSAL:
        refuse(snapshots, heap, time_ns, finding->text);
        break;
    case FINDING_BEGIN:
        snapshots->heap = heap;
        break;
    case FINDING_END:
        if (snapshots->is_open || is_worth_showing(snapshots, heap)) {
            open_snapshot(snapshots, time_ns);
            write_begin_or_end(snapshots, MEMGC_TRACE_PATHS_END, time_ns);
        }
        break;
    case FINDING_TALLY:
        if (finding->tally.kind < MEMGC_TRACE_TALLY_RESIDENT)
            open_snapshot(snapshots, time_ns);
        write_tally(snapshots, &finding->tally, time_ns);
        break;
    case FINDING_PATH:
    case FINDING_UNREACHABLE:
        open_snapshot(snapshots, time_ns);
        memgc_encoder_path(&snapshots->recording->encoder, time_ns, finding->subject,
                           finding->kind == FINDING_PATH ? finding->text : NULL);
        break;
    case FINDING_PROCESS:
    case FINDING_STAGE:
        break;
    }
}

static void write_next(struct snapshots *snapshots, uint64_t time_ns)
{
    struct search_finding finding;
    if (!findings_get(snapshots->findings, &finding, &snapshots->texts)) {
        end_search(snapshots);
        return;
    }
    write_finding(snapshots, &finding, time_ns);
    if (snapshots->flight)
        flight_keep_pace(snapshots->flight);
}

bool snapshots_advance(struct snapshots *snapshots, uint64_t time_ns, enum snapshots_phase phase)
{
    const struct encoder *encoder = &snapshots->recording->encoder;
    bool has_exited = phase == SNAPSHOTS_EXITED;
    if (!snapshots->findings && !has_exited)
        begin_search(snapshots, time_ns, phase == SNAPSHOTS_STOPPING);
    if (snapshots->searcher)
        check_searcher(snapshots, time_ns);
    if (snapshots->searcher ||
        (encoder->snapshots_ended < encoder->snapshots_begun && phase == SNAPSHOTS_RUNNING))
        return false;
    for (int i = 0; i < FINDINGS_PER_STEP && snapshots->findings; i++)
        write_next(snapshots, time_ns);
    return snapshots->findings;
}

bool snapshots_are_owed(const struct snapshots *snapshots, enum snapshots_phase phase)
{
    return snapshots->findings ||
           (phase == SNAPSHOTS_STOPPING && snapshots->job->paths && !snapshots->has_last);
}

void snapshots_before_message(struct snapshots *snapshots, const struct pool_header *message)
{
    while (snapshots->is_open && message->kind == MESSAGE_PATHS_BEGIN)
        write_next(snapshots, 0);
}

void snapshots_stop(struct snapshots *snapshots, bool has_exited)
{
    if (snapshots->searcher) {
        kill(snapshots->searcher, SIGKILL);
        waitpid(snapshots->searcher, NULL, 0);
        snapshots->searcher = 0;
    }
    if (snapshots->findings)
        end_search(snapshots);
    const struct encoder *encoder = &snapshots->recording->encoder;
    if (has_exited && snapshots->job->paths && !snapshots->has_last && encoder->blocks.count > 0)
        refuse(snapshots, main_heap(snapshots), 0,
               "it ended by a signal or by _exit(), so there was no snapshot at exit");
}
