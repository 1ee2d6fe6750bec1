/* Writes one of the traces that the export tests read to standard output.
 *
 *   write-trace service | child | flight | hostile | deep | twins | cpu | empty | sprawl
 * ALLOCATIONS
 *
 * Every sample stands for 8,000 bytes.
 */
#include "trace/facts.h"

#include <memgc/trace.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAIN_THREAD = 4242, WORKER_THREAD = 4243, MAX_PLACES = 1024, DEEP_FRAMES = 20025 };

static struct memgc_trace_writer *writer;
static uint64_t now_us;
static uint64_t next_block;

static struct memgc_trace_frame frames[MAX_PLACES];
static struct memgc_trace_location places[MAX_PLACES];
static size_t place_count;

typedef const struct memgc_trace_location *place;

#define STACK(...)                                               \
    ((struct memgc_trace_stack){                                 \
        .locations = (place[]){__VA_ARGS__},                     \
        .depth = sizeof((place[]){__VA_ARGS__}) / sizeof(place), \
    })

static int to_stdout(void *context, const void *packet, size_t bytes)
{
    return fwrite(packet, bytes, 1, context) == 1 ? 0 : -1;
}

static void put(struct memgc_trace_event event)
{
    event.time_us = now_us;
    int error = memgc_trace_write(writer, &event);
    if (error) {
        fprintf(stderr, "write-trace: event of kind %d: %s\n", event.kind, strerror(-error));
        exit(EXIT_FAILURE);
    }
}

static place at(const char *function, const char *file, unsigned line)
{
    size_t i = place_count++;
    frames[i] = (struct memgc_trace_frame){.function = function, .file = file, .line = line};
    places[i] = (struct memgc_trace_location){.id = i + 1, .frames = &frames[i], .frame_count = 1};
    return &places[i];
}

static uint64_t allocate(struct memgc_trace_allocation allocation)
{
    allocation.words = allocation.words ? allocation.words : 10;
    allocation.samples = allocation.samples ? allocation.samples : 1;
    put((struct memgc_trace_event){MEMGC_TRACE_ALLOCATION, .allocation = allocation});
    return next_block++;
}

static void release(uint64_t block)
{
    put((struct memgc_trace_event){MEMGC_TRACE_DEATH, .block = block});
}

static void name_thread(uint64_t id, const char *name)
{
    put((struct memgc_trace_event){MEMGC_TRACE_THREAD, .thread = {id, name}});
}

static void end_pause(enum memgc_trace_pause_kind kind, uint64_t thread, uint64_t duration_ns,
                      const char *cause)
{
    struct memgc_trace_pause pause = {kind, now_us * 1000 - duration_ns, duration_ns, 100, thread,
                                      cause};
    put((struct memgc_trace_event){MEMGC_TRACE_PAUSE, .pause = pause});
}

/* The part of the service's run that is not allocation. */
static void observe_service(unsigned tick, struct memgc_trace_stack running)
{
    if (tick == 750)
        end_pause(MEMGC_TRACE_PAUSE_MAJOR, MAIN_THREAD, 8000500, "asked for");
    if (tick % 25 == 0)
        end_pause(MEMGC_TRACE_PAUSE_MINOR, WORKER_THREAD, 250000, "nursery full");
    if (tick % 10 == 0) {
        struct memgc_trace_usage usage = {
            .anonymous_bytes = 4000000 + 8000 * tick,
            .file_bytes = 1000000,
            .held_bytes = 3000000,
            .free_bytes = 500000,
        };
        struct memgc_trace_cpu_sample sample = {running, WORKER_THREAD, 10000000, false};
        put((struct memgc_trace_event){MEMGC_TRACE_USAGE, .usage = usage});
        put((struct memgc_trace_event){MEMGC_TRACE_CPU_SAMPLE, .cpu_sample = sample});
    }
}

/* Ten seconds, in ticks of 10 ms. load_config fills a cache in the first second. Throughout,
 * parse_request makes garbage and remember leaks. build_index holds a burst from 4 s to 6 s. */
static void write_service(void)
{
    place start = at("main", "main.c", 10);
    place serve = at("serve", "server.c", 20);
    struct memgc_trace_stack cache = STACK(start, at("load_config", "config.c", 30));
    struct memgc_trace_stack garbage = STACK(start, serve, at("parse_request", "http.c", 40));
    struct memgc_trace_stack leak = STACK(start, serve, at("remember", "session.c", 50));
    struct memgc_trace_stack burst = STACK(start, at("build_index", "index.c", 60));
    const struct memgc_trace_label tenants[] = {{"tenant", "acme"}, {"tenant", "zenith"}};
    uint64_t index[100];

    name_thread(MAIN_THREAD, "service");
    name_thread(WORKER_THREAD, "worker");
    for (unsigned tick = 1; tick <= 1000; tick++) {
        now_us = tick * 10000;
        if (tick <= 100)
            allocate((struct memgc_trace_allocation){.stack = cache, .thread = MAIN_THREAD});
        release(allocate((struct memgc_trace_allocation){
            .stack = garbage, .thread = WORKER_THREAD, .type = "request"}));
        if (tick % 4 == 0) {
            uint64_t block = allocate((struct memgc_trace_allocation){
                .stack = leak,
                .thread = WORKER_THREAD,
                .type = "session",
                .labels = &tenants[tick % 20 == 0],
                .label_count = 1,
            });
            put((struct memgc_trace_event){MEMGC_TRACE_PROMOTION, .block = block});
        }
        if (tick > 400 && tick <= 500) {
            index[tick - 401] = allocate((struct memgc_trace_allocation){
                .stack = burst, .words = 4000, .samples = 4, .heap = MEMGC_TRACE_MAJOR});
        }
        for (unsigned i = 0; tick == 600 && i < 100; i++)
            release(index[i]);
        observe_service(tick, garbage);
    }
}

/* Begins 5 s after the service, and takes a second to make 100 blocks and 50 MB of RSS. */
static void write_child(void)
{
    struct memgc_trace_stack stack = STACK(at("convert", "child.c", 1));
    put((struct memgc_trace_event){MEMGC_TRACE_USAGE, .usage = {.anonymous_bytes = 50000000}});
    for (int i = 0; i < 100; i++) {
        now_us += 10000;
        allocate((struct memgc_trace_allocation){.stack = stack});
    }
}

/* A flight recording: one block that is a day old, and a window of two seconds. */
static void write_flight(void)
{
    allocate((struct memgc_trace_allocation){.stack = STACK(at("old", "flight.c", 1))});
    now_us = UINT64_C(86400000000);
    put((struct memgc_trace_event){.kind = MEMGC_TRACE_WINDOW});
    now_us += 2000000;
    allocate((struct memgc_trace_allocation){.stack = STACK(at("recent", "flight.c", 2))});
}

static const char hostile_program[] = "/bin/<img src=x onerror=alert(1)>\xff";

/* Every name tries to end the text that it stands in. */
static void write_hostile(void)
{
    static const char *const names[] = {
        "</script><script>alert(1)</script>",
        "<!--<script>",
        "semi;colon",
        "new\nline 99",
        "\033[31mred",
        "bad\xff\xc0utf8",
        "quote\"back\\slash",
        "@DATA@ %s caf\xc3\xa9",
        "",
    };
    place start = at("main", "main.c", 1);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *name = names[i];
        now_us += 1000;
        name_thread(MAIN_THREAD + i, name);
        allocate((struct memgc_trace_allocation){
            .stack = STACK(start, at(name, name, 7)),
            .thread = MAIN_THREAD + i,
            .type = name,
            .labels = &(struct memgc_trace_label){name, name},
            .label_count = 1,
        });
        end_pause(MEMGC_TRACE_PAUSE_MINOR, MAIN_THREAD + i, 1000, name);
        put((struct memgc_trace_event){MEMGC_TRACE_NOTE, .note = name});
    }
    allocate((struct memgc_trace_allocation){0});
    put((struct memgc_trace_event){MEMGC_TRACE_DROPS, .drops = {.samples = 3}});
}

/* Two functions that call each other, so that no view can fold the stack away. */
static void write_deep(void)
{
    static place stack[DEEP_FRAMES];
    place pair[] = {at("even", "deep.c", 1), at("odd", "deep.c", 2)};
    for (size_t i = 0; i < DEEP_FRAMES - 1; i++)
        stack[i] = pair[i % 2];
    stack[DEEP_FRAMES - 1] = at("bottom", "deep.c", 3);
    now_us = 1000;
    allocate((struct memgc_trace_allocation){.stack = {stack, .depth = DEEP_FRAMES}});
}

static const char long_name[] =
    "clang::Sema::CheckTemplateArgumentList(clang::TemplateDecl*, clang::SourceLocation, "
    "clang::TemplateArgumentListInfo&, bool, llvm::SmallVectorImpl<clang::TemplateArgument>&)";

static void tell_path(uint64_t block, const char *text)
{
    put((struct memgc_trace_event){MEMGC_TRACE_PATH, .path = {block, text}});
}

/* Two files have a grow(), and one of those has two callers and allocates through a wrapper. A
 * global holds its blocks, and the other's are lost. One sample has a long name. */
static void write_twins(void)
{
    enum { TICKS = 400, PER_TICK = 3 };
    place start = at("main", "main.c", 1), wrapper = at("xmalloc", "util.c", 9);
    place list = at("grow", "/a/long/way/down/the/folders/doubly_linked_list_of_nodes.c", 1234);
    struct memgc_trace_stack stacks[PER_TICK] = {
        STACK(start, at("push", "list.c", 2), list, wrapper),
        STACK(start, at("insert", "list.c", 3), list, wrapper),
        STACK(start, at("put", "table.c", 4), at("grow", "table.c", 20)),
    };
    for (unsigned i = 0; i < TICKS * PER_TICK; i++) {
        now_us += 10000;
        allocate((struct memgc_trace_allocation){.stack = stacks[i % PER_TICK],
                                                 .heap = MEMGC_TRACE_EXTERNAL});
    }
    release(allocate(
        (struct memgc_trace_allocation){.stack = STACK(start, at(long_name, "Sema.cpp", 5678))}));

    put((struct memgc_trace_event){MEMGC_TRACE_PATHS_BEGIN,
                                   .heap = allocator_traits(ALLOCATOR_MALLOC)->snapshot_heap});
    for (unsigned block = 0; block < TICKS * PER_TICK; block++)
        tell_path(block, block % PER_TICK < 2 ? "queue → node.next" : NULL);
    put((struct memgc_trace_event){MEMGC_TRACE_PATHS_END,
                                   .heap = allocator_traits(ALLOCATOR_MALLOC)->snapshot_heap});
}

static void write_cpu(void)
{
    now_us = 10000;
    struct memgc_trace_cpu_sample sample = {STACK(at("spin", "spin.c", 1)), MAIN_THREAD, 10000000,
                                            false};
    put((struct memgc_trace_event){MEMGC_TRACE_CPU_SAMPLE, .cpu_sample = sample});
}

/* A random walk through 500 functions, which meets new stacks for as long as it goes on. */
static void write_sprawl(unsigned long allocations)
{
    enum { FUNCTIONS = 500, MAX_DEPTH = 48, LIVE = 4096 };
    static char names[FUNCTIONS][32];
    static uint64_t live[LIVE];
    for (unsigned i = 0; i < FUNCTIONS; i++) {
        snprintf(names[i], sizeof names[i], "Module%u.function_%u", i % 20, i);
        at(names[i], "sprawl.ml", i + 1);
    }

    unsigned short seed[3] = {1, 2, 3};
    place stack[MAX_DEPTH] = {&places[0]};
    size_t depth = 1;
    for (unsigned long i = 0; i < allocations; i++) {
        depth -= nrand48(seed) % (depth < 8 ? depth : 8);
        for (long calls = nrand48(seed) % 8; calls > 0 && depth < MAX_DEPTH; calls--, depth++)
            stack[depth] = &places[(stack[depth - 1]->id * 7 + nrand48(seed) % 3) % FUNCTIONS];

        now_us += 100;
        size_t slot = i < LIVE ? i : (size_t)nrand48(seed) % LIVE;
        if (i >= LIVE)
            release(live[slot]);
        live[slot] = allocate((struct memgc_trace_allocation){.stack = {stack, .depth = depth}});
    }
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    if (memgc_trace_writer_create(to_stdout, stdout, &writer) != 0)
        return EXIT_FAILURE;
    struct memgc_trace_info info = {
        .rate = 1e-3,
        .word_bits = 64,
        .pid = strcmp(name, "twins") == 0 ? 4300 : MAIN_THREAD,
        .start_us = UINT64_C(1700000000000000) + (strcmp(name, "child") == 0 ? 5000000 : 0),
        .executable = strcmp(name, "hostile") == 0 ? hostile_program : "/usr/bin/service",
    };
    put((struct memgc_trace_event){MEMGC_TRACE_INFO, .info = info});

    if (strcmp(name, "service") == 0)
        write_service();
    else if (strcmp(name, "child") == 0)
        write_child();
    else if (strcmp(name, "flight") == 0)
        write_flight();
    else if (strcmp(name, "hostile") == 0)
        write_hostile();
    else if (strcmp(name, "deep") == 0)
        write_deep();
    else if (strcmp(name, "twins") == 0)
        write_twins();
    else if (strcmp(name, "cpu") == 0)
        write_cpu();
    else if (strcmp(name, "sprawl") == 0 && argc == 3)
        write_sprawl(strtoul(argv[2], NULL, 10));
    else if (strcmp(name, "empty") != 0)
        return EXIT_FAILURE;

    put((struct memgc_trace_event){.kind = MEMGC_TRACE_END});
    memgc_trace_writer_destroy(writer);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
