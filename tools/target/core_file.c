#include "tools/target/core_file.h"

#include "tools/support/memory.h"
#include "tools/support/units.h"
#include "tools/target/target.h"

#include <string.h>
#include <sys/procfs.h>
#include <unistd.h>

/* A sparse file can be of any size, so that alone bounds nothing. */
enum { MOST_SEGMENTS = 1 << 24, MOST_NOTE_BYTES = 1 << 30 };

struct reader {
    struct core_file *core;
    int descriptor;
    uint64_t file_bytes, note_bytes;
};

static char *damaged(const char *part)
{
    return must_format("the core is damaged: its %s make no sense", part);
}

static char *check_range(const struct reader *reader, uint64_t offset, uint64_t bytes)
{
    if (bytes == 0 || (offset <= reader->file_bytes && bytes <= reader->file_bytes - offset))
        return NULL;
    return must_format(
        "the core is cut short: it has %s, and lacks at least %s",
        human_bytes((double)reader->file_bytes).text,
        human_bytes((double)offset + (double)bytes - (double)reader->file_bytes).text);
}

static char *read_range(const struct reader *reader, uint64_t offset, void *out, size_t bytes)
{
    char *problem = check_range(reader, offset, bytes);
    if (!problem && pread(reader->descriptor, out, bytes, (off_t)offset) != (ssize_t)bytes)
        problem = must_strdup("the core cannot be read");
    return problem;
}

static uint64_t word_at(const char *words, size_t index)
{
    uint64_t word;
    memcpy(&word, words + index * WORD_BYTES, sizeof word);
    return word;
}

/* A count and the size of a page, three words for each mapping, and then their paths. */
static bool take_files(struct area_list *files, const char *note, size_t bytes)
{
    static const char remark[] = " (deleted)";
    size_t words = bytes / WORD_BYTES;
    if (files->items || words < 2 || word_at(note, 0) > (words - 2) / 3)
        return false;
    size_t count = word_at(note, 0);
    files->items = must_alloc(count + 1, sizeof *files->items);
    const char *name = note + (2 + 3 * count) * WORD_BYTES, *end;
    for (size_t i = 0; i < count; i++, name = end + 1) {
        struct area file = {
            .span = {word_at(note, 2 + 3 * i), word_at(note, 3 + 3 * i)},
            .offset = word_at(note, 4 + 3 * i) * word_at(note, 1),
        };
        end = memchr(name, '\0', note + bytes - name);
        if (!end || file.span.start >= file.span.end ||
            (i > 0 && file.span.start < files->items[i - 1].span.end))
            return false;
        size_t length = end - name;
        file.is_deleted = length > strlen(remark) && strcmp(end - strlen(remark), remark) == 0;
        file.name = must(strndup(name, length - (file.is_deleted ? strlen(remark) : 0)));
        files->items[files->count++] = file;
    }
    return true;
}

static bool take_note(struct core_file *core, uint32_t type, const char *note, size_t bytes)
{
    struct stopped_thread thread = {0};
    switch (type) {
    case NT_PRSTATUS:
        if (bytes != sizeof(struct elf_prstatus))
            return false;
        memcpy(&thread.id, note + offsetof(struct elf_prstatus, pr_pid), sizeof thread.id);
        memcpy(&thread.registers, note + offsetof(struct elf_prstatus, pr_reg),
               sizeof thread.registers);
        APPEND(core->threads, core->thread_count, core->thread_capacity, thread);
        return true;
    case NT_PRPSINFO:
        if (bytes != sizeof(struct elf_prpsinfo))
            return false;
        memcpy(&core->pid, note + offsetof(struct elf_prpsinfo, pr_pid), sizeof core->pid);
        memcpy(core->name, note + offsetof(struct elf_prpsinfo, pr_fname), sizeof core->name);
        return true;
    case NT_AUXV:
        for (size_t i = 0; i + 1 < bytes / WORD_BYTES; i += 2) {
            if (word_at(note, i) == AT_ENTRY)
                core->entry = word_at(note, i + 1);
            if (word_at(note, i) == AT_RANDOM)
                core->in_first_stack = word_at(note, i + 1);
        }
        return true;
    case NT_FILE:
        return take_files(&core->files, note, bytes);
    default:
        return true;
    }
}

static bool take_notes(struct core_file *core, const char *notes, uint64_t bytes)
{
    Elf64_Nhdr header;
    for (uint64_t at = 0; at + sizeof header <= bytes;) {
        memcpy(&header, notes + at, sizeof header);
        uint64_t name = at + sizeof header, contents = name + roundup((uint64_t)header.n_namesz, 4);
        if (contents + header.n_descsz > bytes)
            return false;
        if (header.n_namesz == sizeof "CORE" && memcmp(notes + name, "CORE", sizeof "CORE") == 0 &&
            !take_note(core, header.n_type, notes + contents, header.n_descsz))
            return false;
        at = contents + roundup((uint64_t)header.n_descsz, 4);
    }
    return true;
}

static char *read_notes(struct reader *reader, const Elf64_Phdr *segment)
{
    reader->note_bytes += segment->p_filesz;
    if (reader->note_bytes > MIN(MOST_NOTE_BYTES, reader->file_bytes))
        return damaged("notes");
    char *notes = must_alloc(segment->p_filesz + 1, 1);
    char *problem = read_range(reader, segment->p_offset, notes, segment->p_filesz);
    if (!problem && !take_notes(reader->core, notes, segment->p_filesz))
        problem = damaged("notes");
    free(notes);
    return problem;
}

static char *read_segment(struct reader *reader, uint64_t offset)
{
    struct core_file *core = reader->core;
    Elf64_Phdr segment = {0};
    char *problem = read_range(reader, offset, &segment, sizeof segment);
    if (problem || (problem = check_range(reader, segment.p_offset, segment.p_filesz)))
        return problem;
    if (segment.p_type == PT_NOTE)
        return read_notes(reader, &segment);
    if (segment.p_type != PT_LOAD || segment.p_memsz == 0)
        return NULL;
    struct span span = {segment.p_vaddr, segment.p_vaddr + segment.p_memsz};
    if (span.end < span.start || segment.p_filesz > segment.p_memsz ||
        (span.start | span.end) % TARGET_PAGE_BYTES != 0)
        return damaged("segments");
    APPEND(core->segments, core->segment_count, core->segment_capacity,
           (struct core_segment){span, segment.p_offset, segment.p_filesz, segment.p_flags});
    return NULL;
}

/* Segments that shared their contents could make a small file take any time to search. */
static char *order_segments(const struct reader *reader)
{
    struct core_file *core = reader->core;
    SORT(core->segments, core->segment_count, span_compare);
    uint64_t stored_bytes = 0;
    for (size_t i = 0; i < core->segment_count; i++) {
        stored_bytes += core->segments[i].stored_bytes;
        if (stored_bytes > reader->file_bytes ||
            (i > 0 && core->segments[i].span.start < core->segments[i - 1].span.end))
            return damaged("segments");
    }
    return NULL;
}

char *core_file_read(struct core_file *core, int descriptor)
{
    struct stat status;
    Elf64_Ehdr header;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode) ||
        pread(descriptor, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_type != ET_CORE)
        return must_strdup("it is not a core file");
    if (!machine_is_known || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_machine != EM_X86_64)
        return must_strdup("only cores of x86-64 can be read, and only there");

    core->is_of_debugger = header.e_shnum > 1;
    struct reader reader = {core, descriptor, .file_bytes = status.st_size};
    Elf64_Shdr first = {.sh_info = header.e_phnum};
    char *problem = header.e_phnum == PN_XNUM
                        ? read_range(&reader, header.e_shoff, &first, sizeof first)
                        : NULL;
    if (!problem && (header.e_phentsize != sizeof(Elf64_Phdr) || first.sh_info > MOST_SEGMENTS))
        problem = damaged("headers");
    for (uint64_t i = 0; !problem && i < first.sh_info; i++)
        problem = read_segment(&reader, header.e_phoff + i * sizeof(Elf64_Phdr));
    if (!problem && (core->thread_count == 0 || core->segment_count == 0))
        problem = must_strdup("the core is damaged: it has no thread, or no memory");
    return problem ?: order_segments(&reader);
}

void core_file_free(struct core_file *core)
{
    free(core->segments);
    area_list_free(&core->files);
    free(core->threads);
    *core = (struct core_file){0};
}
