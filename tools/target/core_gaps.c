#include "tools/target/core_gaps.h"

#include "tools/support/memory.h"
#include "tools/support/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { MOST_READ_BYTES = 1 << 30 }; /* of all files that the core lacks */

struct gaps {
    struct target *target;
    const struct core_file *core;
    struct spans anonymous;
    uint64_t read_bytes;
    uint64_t words[READ_BUFFER_BYTES / WORD_BYTES];
};

/* Whether the file, as it is today, can be read and has no pointer into the process. */
static bool is_plain_file(struct gaps *gaps, const struct area *area)
{
    struct stat status;
    if (area->is_deleted || stat(area->name, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    int file = open(area->name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool is_plain = file >= 0;
    ssize_t done = 1;
    for (uint64_t at = 0; is_plain && done > 0 && at < area->span.end - area->span.start;
         at += done) {
        done = pread(file, gaps->words, sizeof gaps->words, (off_t)(area->offset + at));
        is_plain = done >= 0 && (gaps->read_bytes += done) <= MOST_READ_BYTES &&
                   !spans_hold_any(&gaps->anonymous, gaps->words, done / WORD_BYTES);
    }
    if (file >= 0)
        close(file);
    return is_plain;
}

/* A core leaves out shared mappings of files, and does not say which mappings were shared. */
static void check_files(struct gaps *gaps)
{
    const struct modules *modules = gaps->target->modules;
    for (size_t i = 0; i < modules->mappings.count && !gaps->target->doubt; i++) {
        const struct area *area = &modules->mappings.items[i];
        const struct core_segment *segment =
            SPAN_FIND(gaps->core->segments, gaps->core->segment_count, area->span.start);
        bool is_stored =
            segment && segment->stored_bytes == segment->span.end - segment->span.start;
        if (is_stored || modules_at(modules, area->span.start) ||
            text_starts_with(area->name, "/usr/") || text_starts_with(area->name, "/memfd:memgc"))
            continue;
        if (area->is_writable || !is_plain_file(gaps, area))
            target_add_doubt(gaps->target, "the mapping of %s, which the core lacks", area->name);
    }
}

/* The kernel writes an empty segment for memory under MADV_DONTDUMP, as it does for memory that was
 * never touched. A module's .bss follows its file, and is taken to be the latter. */
static void check_empty_segments(struct gaps *gaps)
{
    const struct core_file *core = gaps->core;
    for (const struct core_segment *it = core->segments; it < core->segments + core->segment_count;
         it++)
        if (it->stored_bytes == 0 && it->flags & PF_W &&
            target_region_at(gaps->target, it->span.start)->is_anonymous &&
            !modules_at(gaps->target->modules, it->span.start - 1))
            target_add_doubt(gaps->target, "the memory at %#" PRIx64 ", which the core lacks",
                             it->span.start);
}

/* gcore writes nothing for such memory. Its one sign is a variable that points to the start of a
 * page among the mappings, where the core has none. */
static void check_variables(struct gaps *gaps, const struct module *module)
{
    enum { MOST_BYTES = 16 << 20 };
    const uint64_t mappings_reach = UINT64_C(1) << 38;
    struct target *target = gaps->target;
    const struct region *bss = target_region_at(target, module->span.end);
    struct span rest = {module->span.start,
                        bss && bss->is_anonymous ? bss->span.end : module->span.end},
                piece;
    rest.end = MIN(rest.end, module->span.end + MOST_BYTES);
    uint64_t top = target->modules->loader->span.end;
    while (target_next_written(target, &rest, &piece)) {
        for (uint64_t at = piece.start; at < piece.end; at += WORD_BYTES) {
            uint64_t word = target_word(target, at);
            if (word % TARGET_PAGE_BYTES == 0 && top - word < mappings_reach &&
                !target_region_at(target, word))
                target_add_doubt(target, "the memory at %#" PRIx64 ", which the core lacks", word);
        }
    }
}

/* The loader binds a function at its first call, unless it was told to do so at once. Until then
 * the function's slot points into the module itself. */
static bool may_have_called(struct target *target, const char *function)
{
    struct module *program = target->modules->program;
    if (!program || !module_imports(program, function))
        return false;
    uint64_t slot = module_lazy_slot(program, function);
    return !slot || !span_holds(program->span, target_word(target, slot));
}

static bool uses_epoll(struct target *target)
{
    for (size_t i = 0; i < target->thread_count; i++) {
        long call = target->threads[i].registers.system_call;
        if (call == SYS_epoll_pwait || call == SYS_epoll_pwait2)
            return true;
#ifdef SYS_epoll_wait
        if (call == SYS_epoll_wait)
            return true;
#endif
    }
    return may_have_called(target, "epoll_ctl");
}

void core_gaps_find(struct target *target, const struct core_file *core)
{
    struct gaps *gaps = must_alloc(1, sizeof *gaps);
    gaps->target = target;
    gaps->core = core;
    for (size_t i = 0; i < target->region_count; i++)
        if (target->regions[i].is_anonymous && target->regions[i].is_readable)
            spans_add(&gaps->anonymous, target->regions[i].span);
    struct module *program = target->modules->program;
    check_files(gaps);
    check_empty_segments(gaps);
    if (core->is_of_debugger && program && target->modules->loader)
        check_variables(gaps, program);
    if (uses_epoll(target))
        target_add_doubt(target, "the data of an epoll event, which a core lacks");
    if (may_have_called(target, "timer_create"))
        target_add_doubt(target, "the value of a timer, which a core lacks");
    spans_free(&gaps->anonymous);
    free(gaps);
}
