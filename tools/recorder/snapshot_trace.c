#include "tools/recorder/snapshot_trace.h"

#include "base/clock.h"
#include "tools/recorder/searcher_process.h"
#include "tools/support/memory.h"
#include "tools/support/message.h"
#include "tools/target/proc.h"
#include "trace/facts.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

struct snapshot_trace {
    struct memgc_trace_writer *writer;
    struct memgc_trace_info info;
    char *program;
    bool has_begun;
    size_t heap_count;
    char *refusal; /* the first */
};

bool snapshot_source_is_elf(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    char magic[SELFMAG];
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool is_elf = read(descriptor, magic, SELFMAG) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
    close(descriptor);
    return is_elf;
}

static int write_packet(void *out, const void *packet, size_t bytes)
{
    fwrite(packet, 1, bytes, out);
    return 0;
}

/* The first event waits for the searcher, which may say whose core it is. */
static void write_event(struct snapshot_trace *trace, struct memgc_trace_event event)
{
    if (!trace->has_begun) {
        trace->info.executable = trace->program;
        memgc_trace_write(trace->writer,
                          &(struct memgc_trace_event){MEMGC_TRACE_INFO, .info = trace->info});
    }
    trace->has_begun = true;
    memgc_trace_write(trace->writer, &event);
}

static void take_finding(struct snapshot_trace *trace, const struct search_finding *finding)
{
    uint64_t heap = allocator_traits(finding_allocator(finding))->snapshot_heap;
    switch (finding->kind) {
    case FINDING_STAGE:
        cli_progress("%s", finding->text);
        break;
    case FINDING_PROCESS:
        trace->info.pid = finding->subject;
        free(trace->program);
        trace->program = must_strdup(finding->text);
        break;
    case FINDING_BEGIN:
        write_event(trace, (struct memgc_trace_event){MEMGC_TRACE_PATHS_BEGIN, .heap = heap});
        break;
    case FINDING_END:
        write_event(trace, (struct memgc_trace_event){MEMGC_TRACE_PATHS_END, .heap = heap});
        trace->heap_count++;
        break;
    case FINDING_TALLY:
        write_event(trace, (struct memgc_trace_event){MEMGC_TRACE_TALLY, .tally = finding->tally});
        break;
    case FINDING_REFUSAL:
        write_event(trace,
                    (struct memgc_trace_event){MEMGC_TRACE_FACT,
                                               .fact = {FACT_PATHS_REFUSED, heap, finding->text}});
        if (!trace->refusal)
            trace->refusal = must_strdup(finding->text);
        break;
    case FINDING_PATH:
    case FINDING_UNREACHABLE:
        break;
    }
}

/* Returns NULL, or a new string that says why the searcher did not finish. */
static char *run_searcher(struct snapshot_trace *trace, const struct snapshot_source *source)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return searcher_explain_start(errno);
    const struct search_request request = {source->pid, source->core,
                                           .debuginfod = source->debuginfod,
                                           .through_file = source->through_file};
    pid_t searcher = searcher_start(&request, ends[1]);
    int error = errno;
    close(ends[1]);

    FILE *findings = must(fdopen(ends[0], "r"));
    struct finding_texts texts = {0};
    for (struct search_finding finding; findings_get(findings, &finding, &texts);)
        take_finding(trace, &finding);
    fclose(findings);
    cli_progress_end();

    if (searcher < 0)
        return searcher_explain_start(error);
    int status = 0;
    waitpid(searcher, &status, 0);
    return searcher_explain_end(status);
}

/* A core is as old as its file. */
static uint64_t instant_us(const struct snapshot_source *source)
{
    struct stat status;
    if (source->core && stat(source->core, &status) == 0 && status.st_mtime > 0)
        return (uint64_t)status.st_mtime * 1000000;
    return clock_read_ns(CLOCK_REALTIME) / 1000;
}

char *snapshot_trace_write(const struct snapshot_source *source, FILE *out)
{
    struct utsname system = {0};
    if (!source->core)
        uname(&system);
    struct snapshot_trace trace = {
        .info = {.word_bits = 64,
                 .pid = source->pid,
                 .start_us = instant_us(source),
                 .host = system.nodename},
        .program = source->core ? must_strdup(source->core) : proc_link(source->pid, "exe"),
    };
    if (memgc_trace_writer_create(write_packet, out, &trace.writer) != 0)
        must(NULL);
    char *problem = run_searcher(&trace, source);
    if (!problem && trace.heap_count == 0)
        problem = must_strdup(trace.refusal ? trace.refusal : "it has no heap that memgc knows");
    if (!problem)
        write_event(&trace, (struct memgc_trace_event){.kind = MEMGC_TRACE_END});
    memgc_trace_writer_destroy(trace.writer);
    free(trace.program);
    free(trace.refusal);
    return problem;
}
