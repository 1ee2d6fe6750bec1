/* Each run of written pages begins a segment, which goes on, with no more contents, up to the next.
 * So the file is as large as what was written, however much the process has reserved. */
#include "tools/target/core_writer.h"

#include "tools/support/memory.h"
#include "tools/support/path.h"
#include "tools/support/units.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/procfs.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    /* The page cache counts against a cgroup, so no more than twice this is left in it. */
    FLUSH_BYTES = 4 << 20,
    /* The program may be writing to the same disk. */
    SPARE_DISK_BYTES = 256 << 20,
};

/* To try would bring SIGXFSZ. */
static bool exceeds_file_limit(uint64_t bytes)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur;
}

static bool is_disk_with_room(const char *folder, uint64_t bytes)
{
    struct statfs system;
    return statfs(folder, &system) == 0 && system.f_type != TMPFS_MAGIC &&
           (uint32_t)system.f_type != RAMFS_MAGIC &&
           (uint64_t)system.f_bavail * system.f_bsize >= bytes + SPARE_DISK_BYTES;
}

char *core_create_on_disk(uint64_t bytes, int *descriptor)
{
    const char *const folders[] = {getenv("TMPDIR"), "/var/tmp", "."};
    for (size_t i = 0; i < LENGTH_OF(folders); i++) {
        if (!folders[i] || !is_disk_with_room(folders[i], bytes))
            continue;
        char *path = path_join(folders[i], ".memgc-core-XXXXXX");
        *descriptor = mkostemp(path, O_CLOEXEC);
        if (*descriptor >= 0)
            unlink(path);
        free(path);
        if (*descriptor >= 0)
            return NULL;
    }
    return must_format("its core needs %s on a disk, which memgc finds neither in $TMPDIR, "
                       "nor in /var/tmp, nor in its working folder",
                       human_bytes((double)(bytes + SPARE_DISK_BYTES)).text);
}

char *core_create_in_memory(uint64_t bytes, int *descriptor)
{
    if ((*descriptor = memfd_create("memgc-core", MFD_CLOEXEC)) < 0)
        return must_format("its core cannot be made: %s", strerror(errno));
    if (!exceeds_file_limit(bytes))
        fallocate(*descriptor, FALLOC_FL_KEEP_SIZE, 0, (off_t)bytes);
    return NULL;
}

static void put_note(FILE *notes, uint32_t type, const void *contents, size_t bytes)
{
    static const char name[8] = "CORE", padding[4];
    fwrite(&(Elf64_Nhdr){sizeof "CORE", bytes, type}, sizeof(Elf64_Nhdr), 1, notes);
    fwrite(name, sizeof name, 1, notes);
    fwrite(contents, 1, bytes, notes);
    fwrite(padding, 1, -bytes % sizeof padding, notes);
}

/* A count and the size of a page, three words for each mapping, and then their paths. */
static void put_files(FILE *notes, const struct area_list *mappings)
{
    const struct area *first = mappings->items, *end = first + mappings->count;
    char *contents;
    size_t bytes;
    FILE *note = must(open_memstream(&contents, &bytes));
    uint64_t count = 0;
    for (const struct area *it = first; it < end; it++)
        count += it->name[0] == '/';
    fwrite((uint64_t[]){count, TARGET_PAGE_BYTES}, WORD_BYTES, 2, note);
    for (const struct area *it = first; it < end; it++)
        if (it->name[0] == '/')
            fwrite((uint64_t[]){it->span.start, it->span.end, it->offset / TARGET_PAGE_BYTES},
                   WORD_BYTES, 3, note);
    for (const struct area *it = first; it < end; it++)
        if (it->name[0] == '/')
            fwrite(it->name, 1, strlen(it->name) + 1, note);
    fclose(note);
    put_note(notes, NT_FILE, contents, bytes);
    free(contents);
}

static void put_notes(FILE *notes, const struct target *target,
                      const struct stopped_threads *threads)
{
    pid_t pid = target->modules->pid;
    struct elf_prpsinfo process = {.pr_pid = (pid_t)proc_status_number(pid, "Tgid")};
    put_note(notes, NT_PRPSINFO, &process, sizeof process);
    const uint64_t vector[] = {
        AT_ENTRY, proc_auxv(pid, AT_ENTRY), AT_RANDOM, proc_auxv(pid, AT_RANDOM), AT_NULL, 0};
    put_note(notes, NT_AUXV, vector, sizeof vector);
    put_files(notes, &target->modules->mappings);
    for (size_t i = 0; i < threads->count; i++) {
        struct elf_prstatus status = {.pr_pid = threads->items[i].id};
        memcpy(&status.pr_reg, &threads->items[i].registers, sizeof status.pr_reg);
        put_note(notes, NT_PRSTATUS, &status, sizeof status);
    }
}

struct core {
    struct target *target;
    int descriptor;
    uint64_t bytes, flushed_bytes;
    int error;
    Elf64_Phdr *segments;
    size_t segment_count, segment_capacity;
    char buffer[READ_BUFFER_BYTES];
};

/* Starts to write out what is new, waits for what is older, and drops that from the cache. */
static void flush(struct core *core)
{
    sync_file_range(core->descriptor, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE);
    if (core->flushed_bytes > 0)
        posix_fadvise(core->descriptor, 0, (off_t)core->flushed_bytes, POSIX_FADV_DONTNEED);
    core->flushed_bytes = core->bytes;
}

static void append(struct core *core, const void *data, size_t bytes)
{
    if (exceeds_file_limit(core->bytes + bytes))
        core->error = EFBIG;
    for (const char *from = data; bytes > 0 && !core->error;) {
        ssize_t done = pwrite(core->descriptor, from, bytes, (off_t)core->bytes);
        if (done < 0)
            core->error = errno;
        else
            from += done, bytes -= done, core->bytes += done;
    }
    if (core->bytes - core->flushed_bytes >= FLUSH_BYTES)
        flush(core);
}

static void append_region(struct core *core, const struct region *region)
{
    const struct area_list *mappings = &core->target->modules->mappings;
    const struct area *area = SPAN_FIND(mappings->items, mappings->count, region->span.start);
    Elf64_Phdr segment = {
        .p_type = PT_LOAD,
        .p_flags = (region->is_readable ? PF_R : 0) | (area && area->is_writable ? PF_W : 0) |
                   (area && area->is_executable ? PF_X : 0),
        .p_offset = core->bytes,
        .p_vaddr = region->span.start,
        .p_align = TARGET_PAGE_BYTES,
    };
    for (struct span rest = region->span, run;
         !core->error && target_next_written(core->target, &rest, &run);) {
        if (run.start != segment.p_vaddr + segment.p_filesz) {
            segment.p_memsz = run.start - segment.p_vaddr;
            APPEND(core->segments, core->segment_count, core->segment_capacity, segment);
            segment.p_offset = core->bytes, segment.p_vaddr = run.start;
        }
        segment.p_filesz = run.end - segment.p_vaddr;
        for (size_t bytes; (bytes = MIN(run.end - run.start, sizeof core->buffer));) {
            target_read(core->target, run.start, core->buffer, bytes);
            append(core, core->buffer, bytes);
            run.start += bytes;
        }
    }
    segment.p_memsz = region->span.end - segment.p_vaddr;
    APPEND(core->segments, core->segment_count, core->segment_capacity, segment);
}

static void append_notes(struct core *core, const struct stopped_threads *threads)
{
    char *contents;
    size_t bytes;
    FILE *notes = must(open_memstream(&contents, &bytes));
    put_notes(notes, core->target, threads);
    fclose(notes);
    APPEND(core->segments, core->segment_count, core->segment_capacity,
           (Elf64_Phdr){PT_NOTE, .p_offset = core->bytes, .p_filesz = bytes, .p_align = 4});
    append(core, contents, bytes);
    core->bytes = roundup(core->bytes, TARGET_PAGE_BYTES);
    free(contents);
}

/* The table comes last, when its length is known. If that does not fit the header's field, it is in
 * the one section header. */
static void append_headers(struct core *core)
{
    size_t table_bytes = core->segment_count * sizeof *core->segments;
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_CORE,
        .e_machine = EM_X86_64,
        .e_version = EV_CURRENT,
        .e_phoff = core->bytes,
        .e_shoff = core->bytes + table_bytes,
        .e_ehsize = sizeof header,
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = MIN(core->segment_count, PN_XNUM),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = 1,
    };
    append(core, core->segments, table_bytes);
    append(core, &(Elf64_Shdr){.sh_info = core->segment_count}, sizeof(Elf64_Shdr));
    if (!core->error && pwrite(core->descriptor, &header, sizeof header, 0) != sizeof header)
        core->error = errno;
}

char *core_write(struct target *target, const struct stopped_threads *threads, int descriptor)
{
    struct core *core = must_alloc(1, sizeof *core);
    core->target = target;
    core->descriptor = descriptor;
    core->bytes = sizeof(Elf64_Ehdr);
    append_notes(core, threads);
    for (size_t i = 0; i < target->region_count; i++)
        append_region(core, &target->regions[i]);
    append_headers(core);
    int error = core->error ?: target_is_intact(target) ? 0 : ESRCH;
    free(core->segments);
    free(core);
    return error ? must_format("its core cannot be written: %s", strerror(error)) : NULL;
}
