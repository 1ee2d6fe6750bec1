#include "tools/analysis/live/growth_scan.h"

#include "base/clock.h"
#include "base/hash.h"
#include "tools/analysis/rss/mapped_sites.h"
#include "tools/analysis/verdicts/verdict.h"
#include "tools/support/memory.h"
#include "tools/support/process.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Scans begin this many times as far apart as they are long, and at least a second apart. */
enum { REST_FACTOR = 10 };

struct site_growth {
    uint64_t site; /* by identify(), since each analysis numbers its frames in its own way */
    double bytes_per_second;
    bool is_suspect;
};

static uint64_t identify(const struct frame *frame)
{
    return hash_number(hash_bytes(frame->function, strlen(frame->function)) + frame->line) ^
           hash_bytes(frame->file, strlen(frame->file));
}

static bool may_be_leak(enum growth_kind kind)
{
    return kind == GROWTH_LEAK || kind == GROWTH_FEW_SAMPLES || kind == GROWTH_RECENT ||
           kind == GROWTH_UNCOLLECTED;
}

static struct leak_findings judge(const struct run_follower *run, struct groups *groups)
{
    size_t count = run->pinned ? 1 : run->paths.count;
    char **paths = must_alloc(count, sizeof *paths);
    for (size_t i = 0; i < count; i++)
        paths[i] = run->pinned ? run->pinned->path : (char *)interned_key(&run->paths, i);
    struct analysis *analysis = analysis_create(run->total.filter, ANALYSIS_SITES);
    groups->analysis = analysis;
    struct leaks *leaks = leaks_observe(analysis, groups);
    /* Mappings count towards the rule for jobs. The scan's process ends with all this still held.
     */
    struct mapped_sites *mappings = must_alloc(1, sizeof *mappings);
    mapped_sites_observe(mappings, analysis, run->total.filter->mapped, groups);
    analysis_read(analysis, paths, (int)count, &trace_no_listener);
    free(paths);
    return verdict_reach(analysis, leaks, mappings->follower ? mappings->leaks : NULL, NULL).heap;
}

static _Noreturn void scan_in_child(const struct run_follower *run, int out)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    process_close_all_but(&out, 1);
    struct groups groups = {.grouping = GROUP_LINE};
    struct leak_findings found = judge(run, &groups);
    for (const struct leak_finding *it = found.items; it < found.items + found.count; it++) {
        struct site_growth site;
        memset(&site, 0, sizeof site); /* its padding too */
        site.site = identify(&groups.items[it->group].frame);
        site.bytes_per_second = it->growth.bytes_per_second;
        site.is_suspect = it->growth.kind == GROWTH_LEAK;
        if (may_be_leak(it->growth.kind) && write(out, &site, sizeof site) != sizeof site)
            _exit(EXIT_FAILURE);
    }
    _exit(EXIT_SUCCESS);
}

static void end(struct growth_scan *scan)
{
    uint64_t rest_ns = (monotonic_ns() - scan->began_ns) * REST_FACTOR;
    scan->due_ns = scan->began_ns + (rest_ns > NS_PER_SECOND ? rest_ns : NS_PER_SECOND);
    scan->is_final = scan->began_after_end;
    scan->child = 0;
    if (scan->findings >= 0)
        close(scan->findings);
}

static void begin(struct growth_scan *scan, const struct run_follower *run, bool has_ended)
{
    scan->began_ns = monotonic_ns();
    scan->began_after_end = has_ended;
    scan->findings = memfd_create("findings", MFD_CLOEXEC);
    scan->child = scan->findings >= 0 ? fork() : -1;
    if (scan->child == 0)
        scan_in_child(run, scan->findings);
    if (scan->child < 0)
        end(scan);
}

static void take_findings(struct growth_scan *scan)
{
    off_t bytes = lseek(scan->findings, 0, SEEK_END);
    free(scan->sites);
    scan->site_count = bytes > 0 ? bytes / sizeof *scan->sites : 0;
    scan->sites = must_alloc(scan->site_count + 1, sizeof *scan->sites);
    if (bytes > 0 && pread(scan->findings, scan->sites, bytes, 0) != bytes)
        scan->site_count = 0;
}

void growth_scan_update(struct growth_scan *scan, const struct run_follower *run, bool has_ended)
{
    /* Where SIGCHLD is ignored, there is no status. */
    int status = 0;
    if (scan->child != 0 && waitpid(scan->child, &status, WNOHANG) != 0) {
        if (status == 0)
            take_findings(scan);
        end(scan);
    }
    scan->is_final &= has_ended;
    if (scan->child == 0 && !run->total.is_behind &&
        (has_ended ? !scan->is_final : monotonic_ns() >= scan->due_ns))
        begin(scan, run, has_ended);
}

void growth_scan_clear(struct growth_scan *scan)
{
    if (scan->child != 0) {
        kill(scan->child, SIGKILL);
        waitpid(scan->child, NULL, 0);
        close(scan->findings);
    }
    free(scan->sites);
    *scan = (struct growth_scan){0};
}

void growth_scan_apply(const struct growth_scan *scan, struct frame_table *table)
{
    if (table->of_callers || scan->site_count == 0)
        return;
    for (struct frame_figures *it = table->entries; it < table->entries + table->count; it++) {
        uint64_t site = identify(&table->analysis->stacks.frames[it->frame]);
        for (size_t i = 0; i < scan->site_count; i++) {
            if (scan->sites[i].site != site)
                continue;
            it->values[COLUMN_GROWTH] = scan->sites[i].bytes_per_second;
            it->is_suspect = scan->sites[i].is_suspect;
        }
    }
    frame_table_sort(table);
}
