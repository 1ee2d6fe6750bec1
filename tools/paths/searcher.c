#include "tools/paths/searcher.h"

#include "tools/paths/findings_writer.h"
#include "tools/support/memory.h"
#include "tools/support/message.h"
#include "tools/support/text.h"
#include "tools/target/core_target.h"
#include "tools/target/live_target.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <unistd.h>

/* A heap can be inconsistent for an instant, as when a signal handler has interrupted malloc(). */
enum { TRIES = 3 };

struct searcher {
    const char *core;            /* its path, or NULL for a process */
    struct live_process process; /* `library` is the directory's address */
    bool debuginfod;
    struct heap_directory directory; /* zeros unless the process is being recorded */
    struct modules *modules;         /* the process's */

    /* By allocator. */
    bool is_done[ALLOCATOR_COUNT];
    char *problems[ALLOCATOR_COUNT]; /* of the last try */
};

/* One try. The arrays are by allocator. */
struct snapshot {
    struct process_layout layout;
    struct coverage coverage;
    struct heap heaps[ALLOCATOR_COUNT];
    struct sampled_blocks samples[ALLOCATOR_COUNT];
};

static void warn_of_missing_modules(struct target *target)
{
    const struct area_list *files = &target->modules->mappings;
    for (const struct area *it = files->items; it < files->items + files->count; it++) {
        char magic[SELFMAG];
        if (it->offset == 0 && (it->is_deleted || access(it->name, R_OK) != 0) &&
            !text_starts_with(it->name, "/memfd:") &&
            target_read(target, it->span.start, magic, SELFMAG) && !memcmp(magic, ELFMAG, SELFMAG))
            cli_warning("%s is gone, so its variables have no names; a copy in the folder of the "
                        "core will do",
                        it->name);
    }
}

static char *open_target(struct searcher *searcher, struct target **target)
{
    if (!searcher->core)
        return live_target_open(&searcher->process, searcher->modules, target);
    int descriptor = open(searcher->core, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return must_format("it cannot be opened: %s", strerror(errno));
    char *problem = core_target_open(descriptor, NULL, target);
    if (problem)
        return problem;
    warn_of_missing_modules(*target);
    findings_write_process(*target);
    return NULL;
}

/* memgc's own tables point to every sampled block, so they must not be roots. */
static char *read_samples(const struct heap_directory *directory, struct snapshot *snapshot)
{
    struct process_layout *layout = &snapshot->layout;
    if (!directory->self)
        return NULL;
    for (enum allocator it = FIRST_SEARCHED; it; it = searched_after(it))
        if (!sampled_blocks_read(&snapshot->samples[it], layout->target,
                                 &directory->heaps[it].samples, &layout->dead))
            return must_strdup("memgc's table of samples is corrupted or was changing");
    return NULL;
}

/* A process may have memgc's library though this snapshot is not the recorder's. Its directory is
 * known by its first word. The tables are then no roots either, but nobody wants the samples. */
static void leave_out_samples(struct snapshot *snapshot)
{
    struct target *target = snapshot->layout.target;
    const struct module *library = modules_memgc(target->modules);
    struct heap_directory directory;
    for (uint64_t at = 0; process_layout_next_word(&snapshot->layout, library, &at);)
        if (target_word(target, at) == at &&
            target_read(target, at, &directory, sizeof directory) &&
            span_holds(library->span, directory.heaps[ALLOCATOR_MALLOC].samples.start))
            free(read_samples(&directory, snapshot));
    for (enum allocator it = FIRST_SEARCHED; it; it = searched_after(it))
        sampled_blocks_free(&snapshot->samples[it]);
}

static bool misses_every_sample(struct heap *heap, const struct sampled_blocks *samples)
{
    for (size_t i = 0; i < samples->count; i++)
        if (block_index_find(&heap->blocks, samples->items[i].address, NULL) != NO_BLOCK)
            return false;
    return samples->count > 0;
}

static char *walk_heap(const struct searcher *searcher, struct snapshot *snapshot,
                       enum allocator allocator)
{
    struct heap *heap = &snapshot->heaps[allocator];
    *heap =
        (struct heap){&snapshot->layout, .function = searcher->directory.heaps[allocator].function};
    char *problem = heap_walk(heap, allocator);
    /* Every process has a malloc. */
    if (!problem && (misses_every_sample(heap, &snapshot->samples[allocator]) ||
                     (!heap->is_found && allocator == ALLOCATOR_MALLOC)))
        problem = heap_lacks_walker(heap, allocator);
    heap->is_found &= !problem;
    return problem;
}

static char *search_heap(const struct searcher *searcher, struct snapshot *snapshot,
                         enum allocator allocator)
{
    struct heap *heap = &snapshot->heaps[allocator];
    if (!heap->is_found && searcher->directory.self)
        findings_write_empty(allocator);
    if (!heap->is_found || findings_write_snapshot(allocator, heap, &snapshot->samples[allocator],
                                                   searcher->debuginfod))
        return NULL;
    return must_strdup(searcher->core ? "the core cannot be read"
                                      : "it or its copy was killed, perhaps for want of memory");
}

static void set_problem(struct searcher *searcher, enum allocator allocator, char *problem)
{
    free(searcher->problems[allocator]);
    searcher->problems[allocator] = problem;
}

/* With no recording, nothing says whose malloc is in use. But if glibc's has no block at all, it is
 * that of another module which has one. The rest of the answer still stands. */
static void refuse_other_malloc(struct heap *heap)
{
    const struct modules *modules = heap->layout->target->modules;
    if (heap->blocks.count > 0 || !modules->libc)
        return;
    for (struct module *it = modules->items; it < modules->items + modules->count; it++) {
        if (!it->code || module_is_libc(it) || it == modules->loader ||
            it == modules_memgc(modules) || !(heap->function = module_symbol(it, "malloc")))
            continue;
        char *reason = heap_lacks_walker(heap, ALLOCATOR_MALLOC);
        findings_write_refusal(ALLOCATOR_MALLOC, reason);
        free(reason);
        return;
    }
}

/* The coverage is of all heaps, so all are walked before any is searched. Returns whether all are
 * done. */
static bool search_heaps(struct searcher *searcher, struct snapshot *snapshot)
{
    findings_write_stage("finding its blocks");
    process_layout_find(&snapshot->layout);
    if (!searcher->directory.self)
        leave_out_samples(snapshot);
    for (enum allocator it = FIRST_SEARCHED; it; it = searched_after(it))
        set_problem(searcher, it, walk_heap(searcher, snapshot, it));
    coverage_measure(&snapshot->coverage, snapshot->heaps + FIRST_SEARCHED,
                     ALLOCATOR_COUNT - FIRST_SEARCHED);
    bool are_done = true, has_written = false;
    for (enum allocator it = FIRST_SEARCHED; it; it = searched_after(it)) {
        if (!searcher->is_done[it] && !searcher->problems[it]) {
            searcher->problems[it] = search_heap(searcher, snapshot, it);
            has_written |= snapshot->heaps[it].is_found && !searcher->problems[it];
        }
        searcher->is_done[it] |= !searcher->problems[it];
        are_done &= searcher->is_done[it];
    }
    if (has_written)
        findings_write_coverage(&snapshot->coverage);
    if (!searcher->directory.self && searcher->is_done[ALLOCATOR_MALLOC])
        refuse_other_malloc(&snapshot->heaps[ALLOCATOR_MALLOC]);
    return are_done;
}

static void snapshot_free(struct snapshot *snapshot)
{
    for (enum allocator it = FIRST_SEARCHED; it; it = searched_after(it)) {
        heap_free(&snapshot->heaps[it]);
        sampled_blocks_free(&snapshot->samples[it]);
    }
    coverage_free(&snapshot->coverage);
    process_layout_free(&snapshot->layout);
    target_close(snapshot->layout.target);
}

/* Returns whether another try might do better. */
static bool try_once(struct searcher *searcher)
{
    struct snapshot snapshot = {0};
    findings_write_stage(searcher->core ? "reading the core" : "copying the process");
    char *problem = open_target(searcher, &snapshot.layout.target);
    /* The user has accepted one long stop, and not several. */
    bool may_retry = !problem && !searcher->core && !searcher->process.exit_gate &&
                     !searcher->process.through_file;
    if (problem || (problem = read_samples(&searcher->directory, &snapshot)))
        set_problem(searcher, FIRST_SEARCHED, problem);
    else if (search_heaps(searcher, &snapshot))
        may_retry = false;
    snapshot_free(&snapshot);
    return may_retry;
}

static char *open_process(struct searcher *searcher)
{
    struct live_process *process = &searcher->process;
    struct heap_directory *directory = &searcher->directory;
    pid_t pid = proc_living_thread(process->pid);
    if (!pid)
        return must_strdup("there is no such process");
    if (!(searcher->modules = modules_open(pid)) ||
        (process->library && !proc_read(pid, process->library, directory, sizeof *directory)))
        return must_format("memgc cannot read its memory: %s", strerror(errno));
    if (directory->self != process->library)
        return must_strdup("it is starting, or has been replaced");
    return NULL;
}

static struct searcher parse_arguments(int count, char **arguments)
{
    if (count == 2)
        return (struct searcher){arguments[0], .debuginfod = strtol(arguments[1], NULL, 10)};
    if (count != 5)
        cli_usage_error("only memgc itself may use %s", SEARCHER_ARGUMENT);
    return (struct searcher){
        .process = {.pid = (pid_t)strtol(arguments[0], NULL, 10),
                    .library = strtoull(arguments[1], NULL, 10),
                    .exit_gate = strtoull(arguments[2], NULL, 10),
                    .through_file = strtol(arguments[4], NULL, 10)},
        .debuginfod = strtol(arguments[3], NULL, 10),
    };
}

int searcher_run(int count, char **arguments)
{
    struct searcher searcher = parse_arguments(count, arguments);
    /* Large tables then go back to the kernel as soon as they are freed. */
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    char *problem = searcher.core ? NULL : open_process(&searcher);
    searcher.problems[FIRST_SEARCHED] = problem;
    bool should_try = !problem;
    for (int tries = 0; should_try && tries < TRIES; tries++)
        should_try = try_once(&searcher);
    for (enum allocator it = FIRST_SEARCHED; it; it = searched_after(it)) {
        if (searcher.problems[it] && !searcher.is_done[it])
            findings_write_refusal(it, searcher.problems[it]);
        free(searcher.problems[it]);
    }
    modules_close(searcher.modules);
    return EXIT_SUCCESS;
}
