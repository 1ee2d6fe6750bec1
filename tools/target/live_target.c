/* A fork does not preserve all memory: it leaves out or wipes the areas that the program has marked
 * so, and shared ones go on changing. Those are saved while the program is stopped, and reads find
 * them in their places. */
#include "tools/target/live_target.h"

#include "tools/support/memory.h"
#include "tools/support/text.h"
#include "tools/target/forked_copy.h"
#include "tools/target/stop_all_threads.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

/* Saving so much stops the program for about as long as a large fork does. */
enum { MOST_SAVED_BYTES = 64 << 20 };

/* Bits of an entry of /proc/PID/pagemap. */
#define PAGE_IS_PRESENT (UINT64_C(1) << 63)
#define PAGE_IS_SWAPPED (UINT64_C(1) << 62)
#define PAGE_IS_OF_FILE (UINT64_C(1) << 61)

struct saved_pages {
    struct span span;
    char *bytes;
};

struct live_target {
    struct target target;
    struct forked_copy copy;
    pid_t pid;            /* of the process whose memory is open, or 0 */
    int memory, page_map; /* its descriptors */
    struct saved_pages *saved;
    size_t saved_count, saved_capacity;
    struct spans not_forked; /* what is saved or left out, and never read from the copy */
};

static char *open_process(struct live_target *live, pid_t pid)
{
    live->pid = pid;
    live->memory = proc_open(pid, "mem", O_RDONLY);
    live->page_map = proc_open(pid, "pagemap", O_RDONLY);
    if (live->memory < 0 || live->page_map < 0)
        return must_format("its memory cannot be read: %s", strerror(errno));
    return NULL;
}

static void close_process(struct live_target *live)
{
    if (live->pid && live->memory >= 0)
        close(live->memory);
    if (live->pid && live->page_map >= 0)
        close(live->page_map);
    live->pid = 0;
}

/* process_vm_readv() is twice as fast, but only the file reads pages that the program has
 * protected. */
static bool read_process(const struct live_target *live, uint64_t address, char *out, size_t bytes)
{
    bool is_whole = true;
    while (bytes > 0) {
        struct iovec local = {out, bytes}, remote = {(void *)address, bytes};
        ssize_t done = process_vm_readv(live->pid, &local, 1, &remote, 1, 0);
        if (done <= 0)
            done = pread(live->memory, out, bytes, (off_t)address);
        if (done <= 0) {
            done = (ssize_t)MIN(bytes, TARGET_PAGE_BYTES - address % TARGET_PAGE_BYTES);
            memset(out, 0, done);
            is_whole = false;
        }
        address += done, out += done, bytes -= done;
    }
    return is_whole;
}

/* The next run of pages that are in memory or in swap, and have none of the `unwanted` bits. */
static bool next_run(const struct live_target *live, uint64_t unwanted, struct span *rest,
                     struct span *run)
{
    enum { BATCH = 512 };
    for (*run = (struct span){0}; rest->start < rest->end && run->end == 0;) {
        uint64_t entries[BATCH], page = rest->start / TARGET_PAGE_BYTES;
        size_t count = MIN(BATCH, howmany(rest->end, TARGET_PAGE_BYTES) - page);
        ssize_t bytes = pread(live->page_map, entries, count * 8, (off_t)page * 8);
        for (size_t i = 0; i < count; i++) {
            bool is_wanted =
                (ssize_t)i >= bytes / 8 ||
                (entries[i] & (PAGE_IS_PRESENT | PAGE_IS_SWAPPED) && !(entries[i] & unwanted));
            if (!is_wanted && run->end != 0)
                break;
            uint64_t end = MIN(rest->end, (page + i + 1) * TARGET_PAGE_BYTES);
            if (is_wanted)
                *run = (struct span){run->end ? run->start : rest->start, end};
            rest->start = end;
        }
    }
    return run->end != 0;
}

static void add_region(struct target *target, const struct area *area, struct span span)
{
    APPEND(target->regions, target->region_count, target->region_capacity,
           (struct region){
               .span = span,
               .name = must_strdup(area->name),
               .is_anonymous = !area->is_shared &&
                               (area->inode == 0 || text_starts_with(area->name, "/anon_hugepage")),
               .is_readable = area->is_readable,
               .begins_file = area->inode != 0 && area->offset == 0,
           });
}

static bool is_excluded(const struct area *area)
{
    return area->is_device || text_starts_with(area->name, "[v") ||
           strcmp(area->name, "/memfd:memgc") == 0;
}

/* This is slow, so it comes before the program is stopped.
 *
 * Shared memory can be far larger than the heap, and seldom points into one process, so what
 * exceeds the limit is left out. Private memory must be searched, so too much of that is an error.
 */
static char *plan_saving(struct live_target *live, pid_t program)
{
    struct areas areas = areas_of_text(proc_open_stream(program, "smaps"));
    uint64_t private_bytes = 0, shared_bytes = 0;
    for (struct area area; areas_next(&areas, &area);) {
        if (!area.is_shared && !area.is_unforked && !is_excluded(&area))
            continue;
        spans_add(&live->not_forked, area.span);
        uint64_t bytes = area.rss_bytes + area.hugetlb_bytes;
        if (is_excluded(&area) ||
            (area.is_shared && (!area.is_writable || shared_bytes + bytes > MOST_SAVED_BYTES)))
            continue;
        *(area.is_shared ? &shared_bytes : &private_bytes) += bytes;
        add_region(&live->target, &area, area.span);
    }
    areas_close(&areas);
    if (private_bytes > MOST_SAVED_BYTES)
        return must_format("the program keeps %ju MiB from its forks with madvise(), and to copy "
                           "that would stop it for too long",
                           (uintmax_t)private_bytes >> 20);
    return NULL;
}

/* The program is stopped. */
static char *save_pages(struct live_target *live, pid_t program)
{
    char *problem = open_process(live, program);
    for (size_t i = 0; !problem && i < live->target.region_count; i++) {
        for (struct span rest = live->target.regions[i].span, run;
             next_run(live, 0, &rest, &run);) {
            char *bytes = must(malloc(run.end - run.start));
            read_process(live, run.start, bytes, run.end - run.start);
            APPEND(live->saved, live->saved_count, live->saved_capacity,
                   (struct saved_pages){run, bytes});
        }
    }
    close_process(live);
    return problem;
}

static char *open_copy(struct live_target *live, pid_t copy)
{
    char *problem = open_process(live, copy);
    if (problem)
        return problem;
    struct areas areas = areas_of_text(proc_open_stream(copy, "maps"));
    for (struct area area; areas_next(&areas, &area);) {
        struct span rest = area.span, gap;
        while (!area.is_shared && spans_next_gap(&live->not_forked, &rest, &gap))
            add_region(&live->target, &area, gap);
    }
    areas_close(&areas);
    if (live->target.region_count == 0)
        return must_strdup("its copy has gone");
    SORT(live->target.regions, live->target.region_count, span_compare);
    return NULL;
}

static bool read_memory(struct target *target, uint64_t address, void *out, size_t bytes)
{
    const struct live_target *live = (struct live_target *)target;
    bool is_whole = true;
    for (char *to = out; bytes > 0;) {
        const struct saved_pages *saved = SPAN_ABOVE(live->saved, live->saved_count, address);
        size_t done;
        if (saved && span_holds(saved->span, address)) {
            done = MIN(bytes, saved->span.end - address);
            memcpy(to, saved->bytes + (address - saved->span.start), done);
        } else {
            done = saved ? MIN(bytes, saved->span.start - address) : bytes;
            is_whole &= read_process(live, address, to, done);
        }
        address += done, to += done, bytes -= done;
    }
    return is_whole;
}

static bool next_written(struct target *target, struct span *rest, struct span *piece)
{
    const struct live_target *live = (struct live_target *)target;
    for (const struct region *region;
         rest->start < rest->end &&
         (region = SPAN_ABOVE(target->regions, target->region_count, rest->start));) {
        bool is_saved =
            SPAN_FIND(live->not_forked.items, live->not_forked.count, region->span.start);
        struct span part = {MAX(rest->start, region->span.start), MIN(rest->end, region->span.end)};
        const struct saved_pages *saved =
            is_saved ? SPAN_ABOVE(live->saved, live->saved_count, part.start) : NULL;
        *piece = saved ? (struct span){MAX(part.start, saved->span.start),
                                       MIN(part.end, saved->span.end)}
                       : (struct span){0};
        if (is_saved ? piece->start < piece->end : next_run(live, PAGE_IS_OF_FILE, &part, piece)) {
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
    uint64_t entry;
    return pread(live->page_map, &entry, sizeof entry, 0) == sizeof entry;
}

static void read_events(struct target *target, const char *descriptor)
{
    char *name = must_format("fdinfo/%s", descriptor),
         *text = proc_text(target->modules->pid, name);
    for (char *at = text; at && (at = strstr(at, " data:"));) {
        APPEND(target->event_data, target->event_count, target->event_capacity,
               strtoull(at + strlen(" data:"), &at, 16));
    }
    free(text);
    free(name);
}

/* These seldom change, so they are read while the program runs, unless it is about to end. */
static void read_thread_names_and_events(struct target *target)
{
    for (size_t i = 0; i < target->thread_count; i++) {
        struct target_thread *thread = &target->threads[i];
        char *name = proc_text(thread->id, "comm");
        if (name)
            snprintf(thread->name, sizeof thread->name, "%.*s", (int)strcspn(name, "\n"), name);
        free(name);
    }
    static const char epoll[] = "anon_inode:[eventpoll]";
    char link[sizeof epoll];
    DIR *folder = proc_open_folder(target->modules->pid, "fd");
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (readlinkat(dirfd(folder), entry->d_name, link, sizeof link) == sizeof epoll - 1 &&
            memcmp(link, epoll, sizeof epoll - 1) == 0)
            read_events(target, entry->d_name);
    if (folder)
        closedir(folder);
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

static char *stop_and_fork(struct live_target *live, const struct live_process *process)
{
    struct target *target = &live->target;
    uint64_t exit_function = module_symbol(target->modules->libc, "exit");
    struct stopped_threads threads;
    char *problem = stop_all_threads(target->modules, process->library, &threads);
    if (problem)
        return problem;
    target->threads = must_alloc(threads.count, sizeof *target->threads);
    target->thread_count = threads.count;
    for (size_t i = 0; i < threads.count; i++)
        describe_thread(process, &threads.items[i], exit_function, &target->threads[i]);
    problem = save_pages(live, threads.items[0].id);
    if (!problem)
        problem = forked_copy_make(&live->copy, &threads);
    if (process->exit_gate) {
        read_thread_names_and_events(target);
        proc_write(threads.items[0].id, process->exit_gate, &(uint32_t){0}, sizeof(uint32_t));
    }
    threads_release(&threads);
    return problem;
}

static char *take_snapshot(struct live_target *live, const struct live_process *process)
{
    struct modules *modules = live->target.modules;
    modules->pid = proc_living_thread(process->pid);
    modules_refresh(modules);
    if (modules->count == 0)
        return must_format("it cannot be read: %s", strerror(ESRCH));
    char *problem = forked_copy_prepare(&live->copy, modules, process->spare_stack);
    if (problem || (problem = plan_saving(live, modules->pid)) ||
        (problem = stop_and_fork(live, process)))
        return problem;
    forked_copy_isolate(&live->copy);
    if (!process->exit_gate)
        read_thread_names_and_events(&live->target);
    /* The copy keeps the modules of this instant, and their files, even if the program ends. */
    modules->pid = live->copy.thread.id;
    modules_refresh(modules);
    return open_copy(live, modules->pid);
}

static bool call_in_copy(struct target *target, struct remote_call *call)
{
    const struct forked_copy *copy = &((struct live_target *)target)->copy;
    return remote_call_make(&copy->caller, &copy->thread, call) == 0;
}

static void close_live(struct target *target)
{
    struct live_target *live = (struct live_target *)target;
    close_process(live);
    for (size_t i = 0; i < live->saved_count; i++)
        free(live->saved[i].bytes);
    free(live->saved);
    spans_free(&live->not_forked);
    forked_copy_destroy(&live->copy);
    free(live);
}

char *live_target_open(const struct live_process *process, struct modules *modules,
                       struct target **target)
{
    static const struct target_calls calls = {
        .read = read_memory,
        .next_written = next_written,
        .is_intact = is_intact,
        .call = call_in_copy,
        .close = close_live,
    };
    struct live_target *live = must_alloc(1, sizeof *live);
    live->target = (struct target){.calls = &calls, .modules = modules};
    char *problem = take_snapshot(live, process);
    if (problem)
        target_close(&live->target);
    else
        *target = &live->target;
    return problem;
}
