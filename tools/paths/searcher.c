#include "tools/paths/searcher.h"

#include "tools/paths/findings_writer.h"
#include "tools/support/memory.h"
#include "tools/support/message.h"
#include "tools/target/live_target.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

/* A heap can be inconsistent for an instant, as when a signal handler has interrupted malloc(). */
enum { TRIES = 3 };

struct searcher {
    struct live_process process; /* `library` is the directory's address */
    bool debuginfod;
    struct heap_directory directory;
    struct modules *modules;

    /* By allocator. */
    const struct heap_walker *walkers[ALLOCATOR_COUNT]; /* of those that are still to be searched */
    struct sampled_blocks samples[ALLOCATOR_COUNT];
    char *problems[ALLOCATOR_COUNT]; /* of the last try */
};

static char *search_heap(struct searcher *searcher, struct process_layout *layout,
                         enum allocator allocator)
{
    struct sampled_blocks *samples = &searcher->samples[allocator];
    const struct heap_walker *walker = searcher->walkers[allocator];
    struct heap heap = {layout, searcher->directory.heaps[allocator].function,
                        .blocks.grain_bytes = walker->grain_bytes};
    char *problem = walker->walk(&heap);
    if (!problem && samples->count == 0)
        findings_write_empty(allocator);
    else if (!problem && !findings_write_snapshot(allocator, &heap, samples, searcher->debuginfod))
        problem = must_strdup("it or its copy was killed, perhaps for want of memory");
    heap_free(&heap);
    return problem;
}

/* memgc's own tables point to every sampled block, so they must not be roots. */
static char *read_samples_and_layout(struct searcher *searcher, struct process_layout *layout)
{
    const struct heap_directory *directory = &searcher->directory;
    for (enum allocator it = FIRST_SEARCHED; it; it = searched_after(it))
        if (!sampled_blocks_read(&searcher->samples[it], layout->target,
                                 &directory->heaps[it].samples, &layout->dead))
            return must_strdup("memgc's table of samples is corrupted or was changing");
    spans_add(&layout->dead,
              (struct span){directory->spare_stack - SPARE_STACK_BYTES, directory->spare_stack});
    process_layout_find(layout);
    return NULL;
}

/* Returns whether another try might do better. */
static bool try_once(struct searcher *searcher)
{
    struct process_layout layout = {0};
    char *problem = live_target_open(&searcher->process, searcher->modules, &layout.target);
    /* The user has accepted one long stop, and not several. */
    bool may_retry = !problem && !searcher->process.exit_gate && !searcher->process.through_file;
    bool has_failed = false;
    if (!problem)
        problem = read_samples_and_layout(searcher, &layout);
    for (enum allocator it = FIRST_SEARCHED; it; it = searched_after(it)) {
        if (searcher->walkers[it]) {
            free(searcher->problems[it]);
            searcher->problems[it] =
                problem ? must_strdup(problem) : search_heap(searcher, &layout, it);
            if (searcher->problems[it])
                has_failed = true;
            else
                searcher->walkers[it] = NULL;
        }
        sampled_blocks_free(&searcher->samples[it]);
    }
    free(problem);
    process_layout_free(&layout);
    target_close(layout.target);
    return may_retry && has_failed;
}

static char *open_process(struct searcher *searcher)
{
    struct live_process *process = &searcher->process;
    struct heap_directory *directory = &searcher->directory;
    pid_t pid = proc_living_thread(process->pid);
    if (!proc_read(pid, process->library, directory, sizeof *directory) ||
        !(searcher->modules = modules_open(pid)))
        return must_format("the recorder cannot read its memory: %s", strerror(errno));
    if (directory->self != process->library)
        return must_strdup("it is starting, or has been replaced");
    process->spare_stack = directory->spare_stack;
    return NULL;
}

/* Returns whether any heap is to be searched. One with no samples has an empty snapshot, for which
 * the program need not stop. */
static bool choose_heaps(struct searcher *searcher)
{
    bool has_any = false;
    for (enum allocator it = FIRST_SEARCHED; it; it = searched_after(it)) {
        const struct heap_entry *entry = &searcher->directory.heaps[it];
        const struct heap_walker *walker;
        searcher->problems[it] =
            heap_choose_walker(it, searcher->modules, entry->function, &walker);
        if (searcher->problems[it])
            continue;
        if (sampled_blocks_exist(searcher->modules->pid, &entry->samples)) {
            searcher->walkers[it] = walker;
            searcher->process.needs_calls |= walker->makes_calls;
            has_any = true;
        } else {
            findings_write_empty(it);
        }
    }
    return has_any;
}

int searcher_run(int count, char **arguments)
{
    if (count != 5)
        cli_usage_error("only the recorder may use %s", SEARCHER_ARGUMENT);
    struct searcher searcher = {
        .process = {.pid = (pid_t)strtol(arguments[0], NULL, 10),
                    .library = strtoull(arguments[1], NULL, 10),
                    .exit_gate = strtoull(arguments[2], NULL, 10),
                    .through_file = strtol(arguments[4], NULL, 10)},
        .debuginfod = strtol(arguments[3], NULL, 10),
    };
    /* Large tables then go back to the kernel as soon as they are freed. */
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    char *problem = searcher.problems[FIRST_SEARCHED] = open_process(&searcher);
    bool should_try = !problem && choose_heaps(&searcher);
    for (int tries = 0; should_try && tries < TRIES; tries++)
        should_try = try_once(&searcher);
    for (enum allocator it = FIRST_SEARCHED; it; it = searched_after(it)) {
        if (searcher.problems[it])
            findings_write_refusal(it, searcher.problems[it]);
        free(searcher.problems[it]);
    }
    modules_close(searcher.modules);
    return EXIT_SUCCESS;
}
