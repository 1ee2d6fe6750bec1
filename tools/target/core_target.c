#include "tools/target/core_target.h"

#include "base/hash.h"
#include "tools/support/memory.h"
#include "tools/target/core_gaps.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct core_target {
    struct target target;
    struct core_file file;
    int descriptor;
    struct modules *own_modules; /* or NULL */
    bool has_failed;             /* a read of the file has */
};

static uint64_t stored_end(const struct core_segment *segment)
{
    return segment->span.start + segment->stored_bytes;
}

/* The first that ends above the address, or NULL. */
static const struct core_segment *segment_above(const struct core_target *core, uint64_t address)
{
    return SPAN_ABOVE(core->file.segments, core->file.segment_count, address);
}

/* Returns how many bytes it has read: 0 unless the core holds that address. */
static size_t read_stored(struct core_target *core, uint64_t address, void *out, size_t bytes)
{
    const struct core_segment *segment = segment_above(core, address);
    if (!segment || address < segment->span.start || address >= stored_end(segment))
        return 0;
    ssize_t done = pread(core->descriptor, out, MIN(bytes, stored_end(segment) - address),
                         (off_t)(segment->offset + (address - segment->span.start)));
    core->has_failed |= done <= 0;
    return MAX(done, 0);
}

/* Part of one page that the core lacks. It is a module's, or else was never written to. */
static bool read_unstored(struct core_target *core, uint64_t address, char *out, size_t bytes)
{
    struct modules *modules = core->target.modules;
    const struct area *area = SPAN_FIND(modules->mappings.items, modules->mappings.count, address);
    memset(out, 0, bytes);
    if (!area || area->name[0] != '/')
        return SPAN_FIND(core->file.segments, core->file.segment_count, address);
    Elf *elf = module_elf(modules_at(modules, address), &(uint64_t){0});
    size_t file_bytes = 0;
    const char *contents = elf ? elf_rawfile(elf, &file_bytes) : NULL;
    uint64_t offset = area->offset + (address - area->span.start);
    if (!contents || offset >= file_bytes)
        return false;
    memcpy(out, contents + offset, MIN(bytes, file_bytes - offset));
    return true;
}

static bool read_memory(struct target *target, uint64_t address, void *out, size_t bytes)
{
    struct core_target *core = (struct core_target *)target;
    bool is_whole = true;
    for (char *to = out; bytes > 0;) {
        size_t done = read_stored(core, address, to, bytes);
        if (done == 0) {
            done = MIN(bytes, TARGET_PAGE_BYTES - address % TARGET_PAGE_BYTES);
            is_whole &= read_unstored(core, address, to, done);
        }
        address += done, to += done, bytes -= done;
    }
    return is_whole;
}

/* The kernel leaves a hole in the file for each page that was never touched. Returns false if there
 * is nothing else in `piece`, and otherwise narrows it to its first run of data. */
static bool skip_holes(const struct core_target *core, const struct core_segment *segment,
                       struct span *piece)
{
    off_t start = (off_t)(segment->offset + (piece->start - segment->span.start));
    off_t data = lseek(core->descriptor, start, SEEK_DATA);
    if (data < 0)
        return errno != ENXIO;
    if ((uint64_t)(data - start) >= piece->end - piece->start)
        return false;
    off_t hole = lseek(core->descriptor, data, SEEK_HOLE);
    if (hole > data && (uint64_t)(hole - start) < piece->end - piece->start)
        piece->end = MIN(piece->end, roundup(piece->start + (hole - start), TARGET_PAGE_BYTES));
    piece->start =
        MAX(piece->start, (piece->start + (data - start)) & -(uint64_t)TARGET_PAGE_BYTES);
    return true;
}

static bool next_written(struct target *target, struct span *rest, struct span *piece)
{
    const struct core_target *core = (struct core_target *)target;
    for (const struct core_segment *segment;
         rest->start < rest->end && (segment = segment_above(core, rest->start));
         rest->start = segment->span.end) {
        *piece = (struct span){MAX(rest->start, segment->span.start),
                               MIN(rest->end, stored_end(segment))};
        /* To find a hole takes time in proportion to the data before it. */
        bool is_short = piece->end - piece->start <= READ_BUFFER_BYTES;
        if (piece->start < piece->end && (is_short || skip_holes(core, segment, piece))) {
            rest->start = piece->end;
            return true;
        }
    }
    return false;
}

static bool is_intact(struct target *target)
{
    return !((struct core_target *)target)->has_failed;
}

static void close_core(struct target *target)
{
    struct core_target *core = (struct core_target *)target;
    modules_close(core->own_modules);
    core_file_free(&core->file);
    close(core->descriptor);
    free(core);
}

static bool holds_code(const struct elf_file *file, const struct area *area)
{
    GElf_Phdr segment;
    for (int i = 0; file->elf && gelf_getphdr(file->elf, i, &segment); i++)
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X &&
            (segment.p_offset & -(uint64_t)TARGET_PAGE_BYTES) == area->offset)
            return true;
    return false;
}

/* A core has the first page of each module, and the build id is in that. */
static bool is_another_build(struct core_target *core, const struct elf_file *file,
                             const struct area *area)
{
    char page[TARGET_PAGE_BYTES];
    size_t file_bytes = 0;
    const char *contents = file->elf ? elf_rawfile(file->elf, &file_bytes) : NULL;
    return contents && area->offset == 0 && !area->is_writable &&
           read_stored(core, area->span.start, page, sizeof page) == sizeof page &&
           memcmp(page, contents, MIN(sizeof page, file_bytes)) != 0;
}

/* Two builds that have no id can begin with the same page, and the core has none of their code. */
static bool is_too_new(const struct core_target *core, const struct elf_file *file)
{
    struct stat status;
    if (!file->elf || elf_file_build_id(file).size > 0 || fstat(core->descriptor, &status) != 0)
        return false;
    struct timespec built = file->status.st_mtim, dumped = status.st_mtim;
    return (COMPARE(built.tv_sec, dumped.tv_sec) ?: COMPARE(built.tv_nsec, dumped.tv_nsec)) > 0;
}

static bool is_right_build(struct core_target *core, const char *path, const struct area *area)
{
    struct elf_file file;
    elf_file_open(&file, path, (struct build_id){0});
    bool is_right = file.elf && !is_another_build(core, &file, area) && !is_too_new(core, &file);
    elf_file_close(&file);
    return is_right;
}

/* A module that has been moved or replaced may have a copy in the folder of the core. */
static void look_beside_core(struct core_target *core, const struct area *first)
{
    char magic[SELFMAG];
    if (first->offset != 0 || read_stored(core, first->span.start, magic, SELFMAG) != SELFMAG ||
        memcmp(magic, ELFMAG, SELFMAG) != 0 ||
        (!first->is_deleted && is_right_build(core, first->name, first)))
        return;
    char *link = must_format("/proc/self/fd/%d", core->descriptor), *own = realpath(link, NULL);
    free(link);
    if (!own)
        return;
    char *old = must_strdup(first->name);
    char *path = must_format("%.*s%s", (int)(basename(own) - own), own, basename(old));
    struct area_list *files = &core->file.files;
    size_t count = is_right_build(core, path, first) ? files->count : 0;
    for (struct area *it = files->items; it < files->items + count; it++) {
        if (strcmp(it->name, old) == 0) {
            free((char *)it->name);
            it->name = must_strdup(path);
            it->is_deleted = false;
        }
    }
    free(path);
    free(old);
    free(own);
}

static char *check_build(struct core_target *core, const struct elf_file *file,
                         const struct area *area)
{
    if (is_another_build(core, file, area))
        return must_format("%s is not the build that the process was running; put that one in the "
                           "folder of the core",
                           area->name);
    if (area->is_executable && is_too_new(core, file))
        return must_format("%s is newer than the core and has no build id, so it may not be the "
                           "build that the process was running; if it is, 'touch' the core",
                           area->name);
    return NULL;
}

/* gcore writes no segment for a mapping that equals its file, so only the file tells its use. */
static char *describe_file(struct core_target *core, struct area *area)
{
    const struct core_segment *segment =
        SPAN_FIND(core->file.segments, core->file.segment_count, area->span.start);
    struct elf_file file = {0};
    if (!area->is_deleted)
        elf_file_open(&file, area->name, (struct build_id){0});
    area->inode = file.elf ? file.status.st_ino : hash_bytes(area->name, strlen(area->name)) | 1;
    area->is_readable = !segment || segment->flags & PF_R;
    area->is_writable = segment && segment->flags & PF_W;
    area->is_executable = segment ? segment->flags & PF_X : holds_code(&file, area);
    char *problem = check_build(core, &file, area);
    elf_file_close(&file);
    return problem;
}

/* Without these two, the variables and malloc's arenas cannot be found. */
static char *check_program_and_libc(const struct core_target *core)
{
    const struct area_list *files = &core->file.files;
    for (const struct area *it = files->items; it < files->items + files->count; it++) {
        bool is_needed =
            span_holds(it->span, core->file.entry) || strcmp(basename(it->name), "libc.so.6") == 0;
        if (is_needed && access(it->name, R_OK) != 0)
            return must_format("it needs %s, which the process was running: %s; a copy in the "
                               "folder of the core will do",
                               it->name, strerror(errno));
    }
    return files->count > 0 ? NULL : must_strdup("the core is damaged: it names no program");
}

static char *find_modules(struct core_target *core)
{
    struct area_list *files = &core->file.files;
    for (size_t i = 0; i < files->count; i++)
        look_beside_core(core, &files->items[i]);
    char *problem = check_program_and_libc(core);
    for (size_t i = 0; !problem && i < files->count; i++)
        problem = describe_file(core, &files->items[i]);
    if (problem)
        return problem;
    core->target.modules = core->own_modules = modules_of_mappings(*files, core->file.entry);
    *files = (struct area_list){0};
    return NULL;
}

static void add_region(struct core_target *core, struct span span, bool is_readable)
{
    struct target *target = &core->target;
    const struct area_list *mappings = &target->modules->mappings;
    const struct area *area = SPAN_FIND(mappings->items, mappings->count, span.start);
    bool is_file = area && area->name[0] == '/';
    const char *name = span_holds(span, core->file.in_first_stack) ? "[stack]" : "";
    APPEND(target->regions, target->region_count, target->region_capacity,
           (struct region){
               .span = span,
               .name = must_strdup(is_file ? area->name : name),
               .is_anonymous = !is_file,
               .is_readable = is_readable,
               .begins_file = is_file && area->offset == 0 && span.start == area->span.start,
           });
}

static void find_regions(struct core_target *core)
{
    const struct area_list *mappings = &core->target.modules->mappings;
    struct spans covered = {0};
    for (size_t i = 0; i < core->file.segment_count; i++) {
        add_region(core, core->file.segments[i].span, core->file.segments[i].flags & PF_R);
        spans_add(&covered, core->file.segments[i].span);
    }
    for (const struct area *it = mappings->items; it < mappings->items + mappings->count; it++)
        for (struct span rest = it->span, gap; spans_next_gap(&covered, &rest, &gap);)
            add_region(core, gap, it->is_readable);
    spans_free(&covered);
    SORT(core->target.regions, core->target.region_count, span_compare);
}

/* A core has the name of its first thread alone, so the others go by their ids. */
static void find_threads(struct core_target *core)
{
    struct target *target = &core->target;
    target->thread_count = core->file.thread_count;
    target->threads = must_alloc(target->thread_count, sizeof *target->threads);
    for (size_t i = 0; i < target->thread_count; i++) {
        const struct stopped_thread *thread = &core->file.threads[i];
        struct target_thread *out = &target->threads[i];
        out->id = thread->id;
        out->is_main = thread->id == core->file.pid;
        out->registers = machine_view(&thread->registers);
        if (out->is_main)
            snprintf(out->name, sizeof out->name, "%.15s", core->file.name);
        else
            snprintf(out->name, sizeof out->name, "%d", thread->id);
    }
}

char *core_target_open(int descriptor, struct modules *modules, struct target **target)
{
    static const struct target_calls calls = {
        .read = read_memory,
        .next_written = next_written,
        .is_intact = is_intact,
        .close = close_core,
    };
    struct core_target *core = must_alloc(1, sizeof *core);
    core->target = (struct target){.calls = &calls, .modules = modules};
    core->descriptor = descriptor;
    char *problem = core_file_read(&core->file, descriptor);
    if (problem || (!modules && (problem = find_modules(core)))) {
        target_close(&core->target);
        return problem;
    }
    find_regions(core);
    find_threads(core);
    core->target.has_untouched_pages = core->file.is_of_debugger;
    core->target.is_unplanned = !modules;
    if (!modules)
        core_gaps_find(&core->target, &core->file);
    *target = &core->target;
    return NULL;
}
