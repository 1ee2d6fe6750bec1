/* The process that takes a snapshot of a program's malloc and libgc heaps. It is not a thread of
 * the recorder, so that the recorder keeps draining, and survives whatever a heap makes it do. */
#include "tools/paths/findings.h"

#include "tools/heaps/glibc/glibc.h"
#include "tools/heaps/libgc/libgc.h"
#include "tools/paths/capture.h"
#include "tools/paths/report.h"
#include "tools/support/memory.h"
#include "tools/support/message.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

/* A heap may make no sense because a signal handler has interrupted malloc(), say. */
enum { TRIES = 3 };

struct searcher {
    struct capture_order order;
    bool debuginfod;
    bool is_wanted[SEARCHED_HEAPS];
    char *problems[SEARCHED_HEAPS]; /* of the last try */
};

static char *search_and_report(const struct report *report, struct capture *capture,
                               struct parcels *parcels, const struct roots *roots)
{
    if (report->samples->count == 0) {
        report_empty(report->heap);
        return NULL;
    }
    struct search search = {.frozen = &capture->frozen, .parcels = parcels, .roots = roots};
    search_run(&search);
    bool is_reported = report_snapshot(report, &search);
    search_free(&search);
    return is_reported ? NULL : must_strdup("its copy was killed, perhaps for want of memory");
}

static char *check_totals(const struct glibc_heap *heap, struct capture *capture)
{
    struct mallinfo2 info = {0};
    struct call call = {module_symbol(capture->modules->libc, "mallinfo2"), .data = &info,
                        .data_bytes = sizeof info};
    if (!call.function || !copy_call(&capture->copy, &call))
        return must_strdup("the heap is corrupted: malloc cannot count its own free blocks");
    return glibc_compare(
        heap, &(struct malloc_totals){info.arena, info.fordblks, info.hblks, info.hblkhd});
}

static char *search_malloc(const struct report *report, struct capture *capture)
{
    struct glibc_heap heap = {.territory = &capture->territory};
    struct roots roots = {0};
    char *problem = glibc_find_arenas(&heap, module_symbol(capture->modules->libc, "malloc"));
    if (!problem && !(problem = glibc_walk(&heap)) && !(problem = check_totals(&heap, capture))) {
        roots_add_variables(&roots, heap.territory, &heap.own, 0);
        roots_add_mappings(&roots, heap.territory, &heap.own);
        roots_add(&roots,
                  (struct root_group){ROOT_EPOLL, RANK_MAPPINGS, .values = capture->event_data,
                                      .value_count = capture->event_count});
        problem = search_and_report(report, capture, &heap.parcels, &roots);
    }
    roots_free(&roots);
    glibc_free(&heap);
    return problem;
}

static char *search_boehm(struct report report, struct capture *capture, uint64_t census)
{
    struct boehm_heap heap = {.territory = &capture->territory};
    char *problem = boehm_walk(&heap, &capture->copy, census);
    if (heap.has_hidden_roots)
        report.doubt = "(garbage, or held by a root that the program marks by itself)";
    if (!problem)
        problem = search_and_report(&report, capture, &heap.parcels, &heap.roots);
    boehm_free(&heap);
    return problem;
}

static char *survey(struct capture *capture, const struct heap_directory *directory,
                    struct samples samples[SEARCHED_HEAPS])
{
    struct spans *dead = &capture->territory.dead;
    if (!samples_read(&samples[SEARCHED_MALLOC], &capture->frozen,
                      &directory->heaps[ALLOCATOR_MALLOC].samples, dead) ||
        !samples_read(&samples[SEARCHED_BOEHM], &capture->frozen,
                      &directory->heaps[ALLOCATOR_BOEHM].samples, dead))
        return must_strdup("memgc's table of samples is corrupted or was changing");
    spans_add(dead,
              (struct span){directory->spare_stack - SPARE_STACK_BYTES, directory->spare_stack});
    const struct module *program = capture->modules->program;
    territory_survey(&capture->territory, program ? program->span.start : 0);
    return NULL;
}

/* Returns whether another try might do better. */
static bool try_once(struct searcher *searcher)
{
    const struct heap_directory *directory = &searcher->order.directory;
    struct capture capture = {0};
    struct samples samples[SEARCHED_HEAPS] = {0};
    char *problem = capture_take(&capture, &searcher->order);
    bool may_retry = !problem && !searcher->order.release;
    if (!problem)
        problem = survey(&capture, directory, samples);

    for (enum searched_heap heap = 0; heap < SEARCHED_HEAPS; heap++) {
        if (!searcher->is_wanted[heap])
            continue;
        struct report report = {heap, &samples[heap], capture.modules,
                                .debuginfod = searcher->debuginfod};
        free(searcher->problems[heap]);
        searcher->problems[heap] =
            problem ? must_strdup(problem)
            : heap == SEARCHED_MALLOC
                ? search_malloc(&report, &capture)
                : search_boehm(report, &capture, directory->heaps[ALLOCATOR_BOEHM].function);
        searcher->is_wanted[heap] = searcher->problems[heap];
    }
    for (enum searched_heap heap = 0; heap < SEARCHED_HEAPS; heap++)
        samples_free(&samples[heap]);
    free(problem);
    capture_free(&capture);
    return may_retry;
}

/* Other allocators do not tell a free block from a live one, nor their own tables from the
 * program's data. Their paths would run through freed memory, and their tables would hide every
 * leak. */
static char *refuse_other_allocator(pid_t pid, uint64_t malloc)
{
    struct area_list mappings = proc_mappings(pid);
    const struct area *area = area_list_at(&mappings, malloc);
    const char *name = area ? basename(area->name) : "an unknown library";
    char *problem = strcmp(name, "libc.so.6") == 0
                        ? NULL
                        : must_format("its malloc is that of %s, and only glibc's heap can be "
                                      "searched: run it without that allocator",
                                      name);
    area_list_free(&mappings);
    return problem;
}

/* A heap with no samples has an empty snapshot, for which the program need not stop. */
static void choose_heaps(struct searcher *searcher)
{
    struct capture_order *order = &searcher->order;
    struct heap_directory *directory = &order->directory;
    pid_t pid = proc_living_thread(order->pid);
    if (!proc_read(pid, order->directory_address, directory, sizeof *directory)) {
        searcher->problems[SEARCHED_MALLOC] =
            must_format("the recorder cannot read its memory: %s", strerror(errno));
        return;
    }
    if (directory->self != order->directory_address) {
        searcher->problems[SEARCHED_MALLOC] = must_strdup("it is starting, or has been replaced");
        return;
    }
    searcher->problems[SEARCHED_MALLOC] =
        refuse_other_allocator(pid, directory->heaps[ALLOCATOR_MALLOC].function);
    if (!searcher->problems[SEARCHED_MALLOC])
        searcher->is_wanted[SEARCHED_MALLOC] =
            samples_exist(pid, &directory->heaps[ALLOCATOR_MALLOC].samples);
    searcher->is_wanted[SEARCHED_BOEHM] =
        samples_exist(pid, &directory->heaps[ALLOCATOR_BOEHM].samples);
    for (enum searched_heap heap = 0; heap < SEARCHED_HEAPS; heap++)
        if (!searcher->is_wanted[heap] && !searcher->problems[heap])
            report_empty(heap);
}

int searcher_run(int count, char **arguments)
{
    if (count != 4)
        cli_usage_error("only the recorder may use %s", SEARCHER_ARGUMENT);
    struct searcher searcher = {
        .order = {.pid = (pid_t)strtol(arguments[0], NULL, 10),
                  .directory_address = strtoull(arguments[1], NULL, 10),
                  .release = strtoull(arguments[2], NULL, 10)},
        .debuginfod = strtol(arguments[3], NULL, 10),
    };
    /* The large tables then leave as soon as they are freed. */
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    choose_heaps(&searcher);
    for (int tries = 0; tries < TRIES; tries++)
        if (!(searcher.is_wanted[SEARCHED_MALLOC] || searcher.is_wanted[SEARCHED_BOEHM]) ||
            !try_once(&searcher))
            break;
    for (enum searched_heap heap = 0; heap < SEARCHED_HEAPS; heap++) {
        if (searcher.problems[heap])
            report_refusal(heap, searcher.problems[heap]);
        free(searcher.problems[heap]);
    }
    return EXIT_SUCCESS;
}
