/* A fork does not preserve all memory: it leaves out or wipes the areas that the program has marked
 * so. Shared ones go on changing even while the program is stopped. Both kinds are saved, and reads
 * find them in their places. */
#include "tools/target/live_target.h"

#include "tools/support/memory.h"
#include "tools/support/text.h"
#include "tools/target/core_target.h"
#include "tools/target/core_writer.h"
#include "tools/target/forked_copy.h"
#include "tools/target/kernel_pointers.h"
#include "tools/target/live_memory.h"
#include "tools/target/shared_memory.h"
#include "tools/target/snapshot_way.h"
#include "tools/target/stop_all_threads.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* Saving so much stops the program for about as long as a large fork does. */
enum { MOST_SAVED_BYTES = 64 << 20 };

struct saved_pages {
    struct span span;
    char *bytes;
};

struct live_target {
    struct target target;
    struct snapshot_needs needs;
    struct headroom room;
    enum snapshot_way way;

    struct stopped_threads stopped; /* the program's, for as long as it is stopped */
    struct forked_copy copy;
    struct live_memory memory; /* the copy's if there is one, and else the program's */
    int core_file;             /* that is yet to be written, or -1 */
    struct target *core;       /* once there is one, all memory is read from it */

    struct shared_memory shared;
    struct saved_pages *saved;
    size_t saved_count, saved_capacity;
    struct spans set_apart; /* what is saved or left out, and never read from `memory` */
    struct spans reserved;  /* inaccessible and empty before the stop */
};

static char *open_memory(struct live_target *live, pid_t pid)
{
    live_memory_close(&live->memory);
    if (!live_memory_open(&live->memory, pid))
        return must_format("its memory cannot be read: %s", strerror(errno));
    return NULL;
}

static bool is_anonymous(const struct area *area)
{
    return !area->is_shared && (area->inode == 0 || text_starts_with(area->name, "/anon_hugepage"));
}

static void add_region(struct target *target, const struct area *area, struct span span)
{
    APPEND(target->regions, target->region_count, target->region_capacity,
           (struct region){
               .span = span,
               .name = must_strdup(area->name),
               .is_anonymous = is_anonymous(area),
               .is_shared = area->is_shared,
               .is_readable = area->is_readable,
               .begins_file = area->inode != 0 && area->offset == 0,
           });
}

static bool is_excluded(const struct area *area)
{
    return area->is_device || text_starts_with(area->name, "[v") ||
           strcmp(area->name, "/memfd:memgc") == 0;
}

/* Of a private area. */
static uint64_t written_bytes(const struct area *area)
{
    return area->anonymous_bytes + area->hugetlb_bytes + area->swap_bytes;
}

static void survey_shared_area(struct live_target *live, const struct area *area)
{
    spans_add(&live->set_apart, area->span);
    if (!is_excluded(area) && area->may_be_written)
        live->target.shared_bytes += area->rss_bytes + area->hugetlb_bytes;
    if (!is_excluded(area) && shared_memory_add(&live->shared, area))
        add_region(&live->target, area, area->span);
}

/* Chooses what to save, and adds up the needs. This is slow, so it comes before the program is
 * stopped. Returns whether so much is kept from forks that this rules a fork out. */
static bool survey_memory(struct live_target *live, pid_t program)
{
    const struct area_list *mappings = &live->target.modules->mappings;
    live->shared = (struct shared_memory){&live->target, .memory = &live->memory};
    for (size_t i = 0; i < mappings->count; i++)
        if (is_anonymous(&mappings->items[i]) && mappings->items[i].is_writable)
            spans_add(&live->shared.anonymous, mappings->items[i].span);

    struct areas areas = areas_of_text(proc_open_stream(program, "smaps"));
    uint64_t unforked_bytes = 0;
    for (struct area area; areas_next(&areas, &area);) {
        if (area.is_shared || is_excluded(&area)) {
            survey_shared_area(live, &area);
            continue;
        }
        uint64_t bytes = written_bytes(&area);
        live->needs.written_bytes += bytes;
        if (area.is_unforked && (unforked_bytes += bytes) <= MOST_SAVED_BYTES) {
            spans_add(&live->set_apart, area.span);
            add_region(&live->target, &area, area.span);
            live->needs.saved_bytes += bytes;
        } else if (!area.is_readable && !area.is_writable && bytes == 0) {
            spans_add(&live->reserved, area.span);
        }
    }
    areas_close(&areas);
    live->needs.saved_bytes += live->shared.saved_bytes;
    return unforked_bytes > MOST_SAVED_BYTES;
}

static void add_saved(void *context, struct span span, char *bytes)
{
    struct live_target *live = context;
    APPEND(live->saved, live->saved_count, live->saved_capacity, (struct saved_pages){span, bytes});
}

static void save_pages(struct live_target *live, struct span rest, uint64_t unwanted)
{
    for (struct span run; live_memory_next_run(&live->memory, unwanted, &rest, &run);) {
        char *bytes = must(malloc(run.end - run.start));
        live_memory_read(&live->memory, run.start, bytes, run.end - run.start);
        add_saved(live, run, bytes);
    }
}

static bool is_data_file(const struct modules *modules, const struct area *area)
{
    return !is_anonymous(area) && !modules_at(modules, area->span.start);
}

/* Nobody locks or waits for the system's own files, such as locales, or for memgc's. */
static bool maps_own_files(const struct modules *modules)
{
    for (size_t i = 0; i < modules->mappings.count; i++) {
        const struct area *area = &modules->mappings.items[i];
        if (is_data_file(modules, area) && !is_excluded(area) &&
            !text_starts_with(area->name, "/usr/lib/"))
            return true;
    }
    return false;
}

/* The copy would keep a mapped file open after the program has closed it, and with it the file's
 * locks. Only the modules stay, and files of which too much has been changed to save that. */
static void unmap_files(struct live_target *live)
{
    struct areas areas = areas_of_text(proc_open_stream(live->copy.thread.id, "smaps"));
    struct spans files = {0};
    uint64_t saved_bytes = 0;
    for (struct area area; areas_next(&areas, &area);) {
        if (!is_data_file(live->target.modules, &area))
            continue;
        bool is_apart = area.is_shared || is_excluded(&area) || area.is_unforked;
        if (!is_apart && written_bytes(&area) > 0) {
            if (saved_bytes + written_bytes(&area) > MOST_SAVED_BYTES)
                continue;
            saved_bytes += written_bytes(&area);
            save_pages(live, area.span, PAGE_IS_OF_FILE);
            add_region(&live->target, &area, area.span);
            spans_add(&live->set_apart, area.span);
        }
        spans_add(&files, area.span);
    }
    areas_close(&areas);
    for (size_t i = 0; i < files.count; i++)
        forked_copy_unmap(&live->copy, files.items[i]);
    spans_free(&files);
}

/* Lists the other regions of the process whose memory is open. */
static char *find_regions(struct live_target *live)
{
    struct modules *modules = live->target.modules;
    if (live->way == WAY_FORK) {
        unmap_files(live);
        modules_refresh(modules);
    }
    for (size_t i = 0; i < modules->mappings.count; i++) {
        const struct area *area = &modules->mappings.items[i];
        struct span rest = area->span, gap;
        while (!area->is_shared && spans_next_gap(&live->set_apart, &rest, &gap))
            add_region(&live->target, area, gap);
    }
    SORT(live->target.regions, live->target.region_count, span_compare);
    SORT(live->saved, live->saved_count, span_compare);
    return modules->mappings.count > 0 ? NULL : must_strdup("it has gone");
}

static bool read_memory(struct target *target, uint64_t address, void *out, size_t bytes)
{
    const struct live_target *live = (struct live_target *)target;
    if (live->core)
        return target_read(live->core, address, out, bytes);
    bool is_whole = true;
    for (char *to = out; bytes > 0;) {
        const struct saved_pages *saved = SPAN_ABOVE(live->saved, live->saved_count, address);
        size_t done;
        if (saved && span_holds(saved->span, address)) {
            done = MIN(bytes, saved->span.end - address);
            memcpy(to, saved->bytes + (address - saved->span.start), done);
        } else {
            done = saved ? MIN(bytes, saved->span.start - address) : bytes;
            is_whole &= live_memory_read(&live->memory, address, to, done);
        }
        address += done, to += done, bytes -= done;
    }
    return is_whole;
}

/* A runtime may reserve terabytes, and the page map has an entry for each page of those. */
static bool is_reserved(const struct live_target *live, const struct region *region)
{
    const struct span *span =
        SPAN_FIND(live->reserved.items, live->reserved.count, region->span.start);
    return !region->is_readable && span && span->end >= region->span.end;
}

static bool next_written(struct target *target, struct span *rest, struct span *piece)
{
    const struct live_target *live = (struct live_target *)target;
    if (live->core)
        return target_next_written(live->core, rest, piece);
    for (const struct region *region;
         rest->start < rest->end &&
         (region = SPAN_ABOVE(target->regions, target->region_count, rest->start));) {
        bool is_saved = SPAN_FIND(live->set_apart.items, live->set_apart.count, region->span.start);
        struct span part = {MAX(rest->start, region->span.start), MIN(rest->end, region->span.end)};
        const struct saved_pages *saved =
            is_saved ? SPAN_ABOVE(live->saved, live->saved_count, part.start) : NULL;
        *piece = saved ? (struct span){MAX(part.start, saved->span.start),
                                       MIN(part.end, saved->span.end)}
                       : (struct span){0};
        if (is_saved ? piece->start < piece->end
                     : !is_reserved(live, region) &&
                           live_memory_next_run(&live->memory, PAGE_IS_OF_FILE, &part, piece)) {
            rest->start = piece->end;
            return true;
        }
        rest->start = region->span.end;
    }
    return false;
}

static bool is_intact(struct target *target)
{
    const struct live_target *live = (struct live_target *)target;
    return live->core ? target_is_intact(live->core) : live_memory_exists(&live->memory);
}

/* These seldom change, so they are read while the program runs, unless it is about to end. */
static void read_thread_names_and_events(struct target *target, pid_t program)
{
    for (size_t i = 0; i < target->thread_count; i++) {
        struct target_thread *thread = &target->threads[i];
        char *name = proc_text(thread->id, "comm");
        if (name)
            snprintf(thread->name, sizeof thread->name, "%.*s", (int)strcspn(name, "\n"), name);
        free(name);
    }
    kernel_pointers_read(target, program);
}

static void describe_thread(const struct live_process *process, const struct stopped_thread *thread,
                            uint64_t exit_function, struct target_thread *out)
{
    struct machine_view view = machine_view(&thread->registers);
    bool is_exiting =
        process->exit_gate && view.system_call >= 0 && view.arguments[0] == process->exit_gate;
    *out = (struct target_thread){
        .id = thread->id,
        .is_main = thread->id == process->pid,
        .registers = view,
        .exit_function = is_exiting ? exit_function : 0,
    };
    /* No vector register lasts through a call, so those of a waiting thread hold stale values. */
    if (!view.was_waiting)
        out->scratch_count = machine_vectors(thread->id, out->scratch, sizeof out->scratch) / 8;
}

static char *stop_program(struct live_target *live, const struct live_process *process)
{
    struct target *target = &live->target;
    uint64_t exit_function = module_symbol(target->modules->libc, "exit");
    bool asks_threads = kernel_pointers_may_have_signal_stacks(target->modules);
    struct stopped_threads threads;
    char *problem = stop_all_threads(target->modules, process->library, &threads);
    if (problem)
        return problem;
    live->stopped = threads;
    target->threads = must_alloc(threads.count, sizeof *target->threads);
    target->thread_count = threads.count;
    for (size_t i = 0; i < threads.count; i++)
        describe_thread(process, &threads.items[i], exit_function, &target->threads[i]);
    if (process->exit_gate) {
        read_thread_names_and_events(target, threads.items[0].id);
        proc_write(threads.items[0].id, process->exit_gate, &(uint32_t){0}, sizeof(uint32_t));
    }
    if ((problem = open_memory(live, threads.items[0].id)))
        return problem;
    shared_memory_save(&live->shared, live, add_saved);
    for (size_t i = 0; i < target->region_count; i++)
        if (!target->regions[i].is_shared)
            save_pages(live, target->regions[i].span, 0);
    if (asks_threads)
        kernel_pointers_ask_threads(target, &live->copy, &threads);
    return NULL;
}

/* Once a process has ended, only their paths lead to its modules' files. */
static bool paths_lead_to_modules(const struct modules *modules)
{
    for (const struct module *it = modules->items; it < modules->items + modules->count; it++)
        if (it->code && it->path[0] == '/' &&
            (it->code->is_deleted || !proc_sees_same_file(modules->pid, it->path)))
            return false;
    return true;
}

/* The search's needs are an estimate. If they are higher, it is the search that must fail. */
static void limit_own_memory(uint64_t bytes)
{
    struct rlimit limit;
    if (bytes == UINT64_MAX || getrlimit(RLIMIT_DATA, &limit) != 0)
        return;
    bytes += (uint64_t)proc_status_number(getpid(), "VmData") << 10;
    limit.rlim_cur = MIN(limit.rlim_cur, bytes);
    setrlimit(RLIMIT_DATA, &limit);
}

/* Frees the obstacle, which may be NULL. */
static char *choose_way(struct live_target *live, char *fork_obstacle)
{
    struct snapshot_needs needs = live->needs;
    needs.fork_obstacle = fork_obstacle;
    char *problem = snapshot_way_choose(&needs, &live->room, &live->way);
    free(fork_obstacle);
    if (problem)
        return problem;
    limit_own_memory(snapshot_way_allowance(&needs, &live->room, live->way));
    if (live->way == WAY_FILE)
        return core_create_on_disk(needs.written_bytes + needs.saved_bytes, &live->core_file);
    if (live->way == WAY_MEMORY)
        return core_create_in_memory(needs.written_bytes + needs.saved_bytes, &live->core_file);
    return NULL;
}

static char *plan(struct live_target *live, const struct live_process *process)
{
    struct modules *modules = live->target.modules;
    pid_t pid = modules->pid;
    live->needs = (struct snapshot_needs){
        .page_table_bytes = proc_status_number(pid, "VmPTE") << 10,
        .committed_bytes = (proc_status_number(pid, "VmData") + proc_status_number(pid, "VmStk"))
                           << 10,
        .is_exiting = process->exit_gate,
        .wants_file = process->through_file,
        .needs_process = process->exit_gate && !paths_lead_to_modules(modules),
    };
    char *problem = open_memory(live, pid);
    if (problem)
        return problem;
    bool keeps_too_much = survey_memory(live, pid);
    headroom_read(&live->room, "", pid);
    char *obstacle = forked_copy_prepare(&live->copy, modules);
    if (!obstacle && keeps_too_much)
        obstacle = must_format("it keeps over %d MiB from its forks with madvise()",
                               MOST_SAVED_BYTES >> 20);
    return choose_way(live, obstacle ?: forked_copy_obstacle(pid));
}

static char *move_to_core(struct live_target *live)
{
    char *problem = core_write(&live->target, &live->stopped, live->core_file);
    threads_release(&live->stopped);
    if (problem)
        return problem;
    int file = live->core_file;
    live->core_file = -1;
    return core_target_open(file, live->target.modules, &live->core);
}

static char *take_snapshot(struct live_target *live, const struct live_process *process)
{
    struct modules *modules = live->target.modules;
    pid_t program = modules->pid = proc_living_thread(process->pid);
    modules_refresh(modules);
    if (modules->count == 0)
        return must_format("it cannot be read: %s", strerror(ESRCH));
    if (!machine_is_known)
        return must_strdup("snapshots need x86-64");
    char *problem = plan(live, process);
    if (problem || (problem = stop_program(live, process)))
        return problem;
    char *failure = live->way == WAY_FORK ? forked_copy_make(&live->copy, &live->stopped) : NULL;
    if (failure && (problem = choose_way(live, failure)))
        return problem;

    /* A copy keeps the modules of this instant, and their files, even if the program ends. */
    pid_t source = live->way == WAY_FORK ? live->copy.thread.id : live->stopped.items[0].id;
    modules->pid = source;
    modules_refresh(modules);
    if (live->way == WAY_FORK && !maps_own_files(modules))
        threads_release(&live->stopped);
    if ((problem = open_memory(live, source)) || (problem = find_regions(live)) ||
        (live->core_file >= 0 && (problem = move_to_core(live))))
        return problem;
    if (live->way != WAY_IN_PLACE)
        threads_release(&live->stopped);
    if (!process->exit_gate)
        read_thread_names_and_events(&live->target, program);
    return NULL;
}

static void close_live(struct target *target)
{
    struct live_target *live = (struct live_target *)target;
    threads_release(&live->stopped);
    live_memory_close(&live->memory);
    forked_copy_destroy(&live->copy);
    target_close(live->core);
    if (live->core_file >= 0)
        close(live->core_file);
    for (size_t i = 0; i < live->saved_count; i++)
        free(live->saved[i].bytes);
    free(live->saved);
    spans_free(&live->set_apart);
    spans_free(&live->reserved);
    shared_memory_free(&live->shared);
    free(live);
}

char *live_target_open(const struct live_process *process, struct modules *modules,
                       struct target **target)
{
    static const struct target_calls calls = {
        .read = read_memory,
        .next_written = next_written,
        .is_intact = is_intact,
        .close = close_live,
    };
    struct live_target *live = must_alloc(1, sizeof *live);
    live->target = (struct target){.calls = &calls, .modules = modules};
    live->core_file = -1;
    char *problem = take_snapshot(live, process);
    if (problem)
        target_close(&live->target);
    else
        *target = &live->target;
    return problem;
}
