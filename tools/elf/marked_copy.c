/* Notes are never loaded, so adding them need not move anything that is. The file is copied as it
 * stands. The sections that grow, and the table of sections, are then written anew at its end. */
#include "tools/elf/probe_notes.h"

#include "tools/support/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum { NOTE_ALIGNMENT = 4, TABLE_ALIGNMENT = 8 };

struct buffer {
    char *bytes;
    size_t size;
    size_t capacity;
};

struct editor {
    Elf *elf;
    uint64_t end; /* of the file so far */
    struct buffer names;
    struct buffer notes;
};

static void append(struct buffer *buffer, const void *bytes, size_t size)
{
    GROW(buffer->bytes, buffer->capacity, buffer->size + size);
    memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size += size;
}

static void append_string(struct buffer *buffer, const char *string)
{
    append(buffer, string, strlen(string) + 1);
}

static void append_note(struct buffer *notes, const struct probe_site *site, uint64_t base)
{
    const uint64_t addresses[] = {site->address, base, site->semaphore};
    const Elf64_Nhdr header = {
        .n_namesz = sizeof PROBE_NOTE_OWNER,
        .n_descsz = sizeof addresses + strlen(site->provider) + 1 + strlen(site->name) + 1 +
                    strlen(site->arguments) + 1,
        .n_type = PROBE_NOTE_TYPE,
    };
    append(notes, &header, sizeof header);
    append_string(notes, PROBE_NOTE_OWNER);
    append(notes, addresses, sizeof addresses);
    append_string(notes, site->provider);
    append_string(notes, site->name);
    append_string(notes, site->arguments);
    while (notes->size % NOTE_ALIGNMENT != 0)
        append_string(notes, "");
}

static bool append_contents(struct buffer *buffer, Elf_Scn *section)
{
    Elf_Data *data = elf_getdata(section, NULL);
    if (data && data->d_buf)
        append(buffer, data->d_buf, data->d_size);
    return data != NULL;
}

/* `bytes` must last until the file is written. */
static bool place_at_end(struct editor *editor, Elf_Scn *section, char *bytes, size_t size)
{
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(section, NULL);
    if (!data || !gelf_getshdr(section, &header))
        return false;
    data->d_buf = bytes;
    data->d_size = size;
    data->d_type = ELF_T_BYTE;
    header.sh_offset = roundup(editor->end, TABLE_ALIGNMENT);
    header.sh_size = size;
    editor->end = header.sh_offset + size;
    return gelf_update_shdr(section, &header);
}

static Elf_Scn *add_section(struct editor *editor, const char *name, GElf_Shdr header)
{
    header.sh_name = editor->names.size;
    append_string(&editor->names, name);
    Elf_Scn *section = elf_newscn(editor->elf);
    return section && elf_newdata(section) && gelf_update_shdr(section, &header) ? section : NULL;
}

/* gdb ignores the notes of a file that has no base section. Only its address matters. */
static bool find_or_add_base(struct editor *editor, uint64_t *address)
{
    static char contents[1];
    GElf_Shdr header;
    if (binary_next_section(editor->elf, NULL, PROBE_BASE_SECTION, &header)) {
        *address = header.sh_addr;
        return true;
    }
    header = (GElf_Shdr){.sh_type = SHT_PROGBITS, .sh_addr = *address, .sh_addralign = 1};
    Elf_Scn *section = add_section(editor, PROBE_BASE_SECTION, header);
    return section && place_at_end(editor, section, contents, sizeof contents);
}

/* Some tracers read only the first section of notes, so the old ones and the new share one. */
static bool add_notes(struct editor *editor, const struct probe_site *sites, size_t count)
{
    GElf_Shdr header;
    Elf_Scn *section = binary_next_section(editor->elf, NULL, PROBE_NOTE_SECTION, &header);
    if (!section || (header.sh_flags & SHF_ALLOC)) {
        header = (GElf_Shdr){.sh_type = SHT_NOTE, .sh_addralign = NOTE_ALIGNMENT};
        section = add_section(editor, PROBE_NOTE_SECTION, header);
    }
    uint64_t base = sites[0].address;
    if (!section || !append_contents(&editor->notes, section) || !find_or_add_base(editor, &base))
        return false;
    for (size_t i = 0; i < count; i++)
        append_note(&editor->notes, &sites[i], base);
    return place_at_end(editor, section, editor->notes.bytes, editor->notes.size);
}

static bool move_section_table(struct editor *editor)
{
    GElf_Ehdr header;
    if (!gelf_getehdr(editor->elf, &header))
        return false;
    header.e_shoff = roundup(editor->end, TABLE_ALIGNMENT);
    return gelf_update_ehdr(editor->elf, &header);
}

static bool edit(struct editor *editor, const struct probe_site *sites, size_t count)
{
    size_t names_index;
    if (!editor->elf || elf_getshdrstrndx(editor->elf, &names_index) != 0)
        return false;
    Elf_Scn *names = elf_getscn(editor->elf, names_index);
    /* Unless the whole file is dirty, libelf writes garbage for the headers of new sections. */
    elf_flagelf(editor->elf, ELF_C_SET, ELF_F_DIRTY | ELF_F_LAYOUT | ELF_F_PERMISSIVE);
    return append_contents(&editor->names, names) && add_notes(editor, sites, count) &&
           place_at_end(editor, names, editor->names.bytes, editor->names.size) &&
           move_section_table(editor) && elf_update(editor->elf, ELF_C_WRITE) >= 0;
}

static const char *copy_range(int from, int to, off_t start, off_t end)
{
    if (lseek(to, start, SEEK_SET) < 0)
        return strerror(errno);
    while (start < end) {
        ssize_t sent = sendfile(to, from, &start, end - start);
        if (sent <= 0)
            return sent < 0 ? strerror(errno) : "the input shrank while it was read";
    }
    return NULL;
}

const char *marked_copy_write(const struct binary *input, const struct probe_site *sites,
                              size_t count, int fd)
{
    off_t size = binary_extent(input);
    const char *problem = copy_range(input->fd, fd, 0, size);
    if (problem || count == 0)
        return problem;

    struct editor editor = {.elf = elf_begin(fd, ELF_C_RDWR, NULL), .end = size};
    if (!edit(&editor, sites, count))
        problem = elf_errmsg(-1);
    elf_end(editor.elf);
    free(editor.names.bytes);
    free(editor.notes.bytes);
    /* libelf has cleared the gaps between sections, which a segment may load all the same. */
    return problem ? problem : copy_range(input->fd, fd, sizeof(Elf64_Ehdr), size);
}
