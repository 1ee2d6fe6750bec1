#include "tools/commands/serve/page.h"

#include "base/clock.h"
#include "base/hash.h"
#include "tools/input/trace_list.h"
#include "tools/support/memory.h"
#include "tools/support/message.h"
#include "tools/support/process.h"
#include "trace/locks.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHILD_NICENESS = 10 };

/* The traces that the server follows, each once. */
static struct trace_list list_traces(const struct export_job *job)
{
    struct trace_list list = {0};
    trace_list_add(&list, job->paths, job->path_count, &trace_no_listener);
    size_t kept = 0;
    for (size_t i = 0; i < list.count; i++) {
        struct stat status;
        if (stat(list.paths[i], &status) == 0 && S_ISREG(status.st_mode))
            list.paths[kept++] = list.paths[i];
        else
            free(list.paths[i]);
    }
    list.count = kept;
    return list;
}

/* A number other than 0 that changes when a trace does. */
static uint64_t find_version(const struct export_job *job)
{
    struct trace_list list = list_traces(job);
    uint64_t version = 1;
    for (size_t i = 0; i < list.count; i++) {
        struct stat status = {0};
        stat(list.paths[i], &status);
        const uint64_t marks[] = {status.st_ino, status.st_size, status.st_mtim.tv_sec,
                                  status.st_mtim.tv_nsec, trace_is_being_recorded(list.paths[i])};
        for (size_t mark = 0; mark < LENGTH_OF(marks); mark++)
            version = hash_number(version + marks[mark]);
    }
    trace_list_free(&list);
    return version | 1;
}

/* In the child, which exits if there is nothing to show. The server reports the traces' faults. */
static bool read_traces(struct export_job *job)
{
    struct trace_list list = list_traces(job);
    if (analysis_read(job->analysis, list.paths, (int)list.count, &trace_no_listener) ==
        TRACE_UNREADABLE)
        _exit(EXIT_FAILURE);
    trace_list_free(&list);
    return true;
}

static _Noreturn void make_copy(struct export_job *job, int descriptor)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    process_close_all_but(&descriptor, 1);
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + CHILD_NICENESS);
    job->out = must(fdopen(descriptor, "w"));
    job->analysis = analysis_create(job->filter, ANALYSIS_STACKS);
    job->read = read_traces;
    export_html(job);
    _exit(fflush(job->out) == 0 && !ferror(job->out) ? EXIT_SUCCESS : EXIT_FAILURE);
}

static void discard(struct page_copy *copy)
{
    if (copy->version != 0 && copy->descriptor >= 0)
        close(copy->descriptor);
    copy->descriptor = -1;
}

static void end_draft(struct page *page, bool is_whole)
{
    if (!is_whole)
        discard(&page->draft);
    discard(&page->copies[page->job.page]);
    page->copies[page->job.page] = page->draft;
    page->child = 0;
    /* However many ask, pages take at most half of one processor. */
    page->rested_ns = 2 * monotonic_ns() - page->draft.begun_ns;
}

static void begin_draft(struct page *page, enum page_part part, uint64_t version)
{
    page->job.page = part;
    page->draft = (struct page_copy){.descriptor = memfd_create("page", MFD_CLOEXEC),
                                     .version = version,
                                     .begun_ns = monotonic_ns()};
    snprintf(page->draft.tag, sizeof page->draft.tag, "\"%016" PRIx64 "\"",
             hash_number(version ^ page->draft.begun_ns));
    page->child = page->draft.descriptor < 0 ? -1 : fork();
    if (page->child == 0)
        make_copy(&page->job, page->draft.descriptor);
    if (page->child < 0) {
        cli_warning("cannot make the page: %m");
        end_draft(page, false);
    }
}

const struct page_copy *page_get(struct page *page, enum page_part part, uint64_t asked_ns)
{
    const struct page_copy *copy = &page->copies[part];
    if (copy->version != 0 && copy->begun_ns >= asked_ns)
        return copy;
    if (page->child)
        return NULL;
    uint64_t version = find_version(&page->job);
    if (copy->version == version && copy->descriptor >= 0)
        return copy;
    if (monotonic_ns() >= page->rested_ns)
        begin_draft(page, part, version);
    return NULL;
}

void page_collect(struct page *page)
{
    int status;
    if (page->child && waitpid(page->child, &status, WNOHANG) == page->child)
        end_draft(page, status == 0);
}

void page_free(struct page *page)
{
    if (page->child) {
        kill(page->child, SIGKILL);
        waitpid(page->child, NULL, 0);
        end_draft(page, false);
    }
    for (size_t i = 0; i < LENGTH_OF(page->copies); i++)
        discard(&page->copies[i]);
}
