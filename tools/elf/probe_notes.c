/* A probe's note holds three addresses (the probe's, that of the base section at link time, and the
 * semaphore's) and three strings (provider, name and arguments). */
#include "tools/elf/probe_notes.h"

#include "tools/languages/language.h"
#include "tools/support/memory.h"

#include <stdlib.h>
#include <string.h>

struct reader {
    const struct binary *binary;
    uint64_t base; /* where the base section is now, or 0 */
    struct probe_sites found;
    size_t capacity;
};

struct note_cursor {
    const char *at;
    const char *end;
};

static uint64_t take_address(struct note_cursor *cursor, size_t size, bool big_endian)
{
    const unsigned char *bytes = (const unsigned char *)cursor->at;
    uint64_t address = 0;
    for (size_t i = 0; i < size; i++)
        address = address << 8 | bytes[big_endian ? i : size - 1 - i];
    cursor->at += size;
    return address;
}

static const char *take_string(struct note_cursor *cursor)
{
    const char *string = cursor->at;
    const char *terminator = memchr(string, '\0', cursor->end - string);
    if (!terminator)
        return NULL;
    cursor->at = terminator + 1;
    return string;
}

static bool read_note(struct reader *reader, struct note_cursor note)
{
    const unsigned char *identity = reader->binary->header.e_ident;
    size_t size = identity[EI_CLASS] == ELFCLASS32 ? 4 : 8;
    bool big_endian = identity[EI_DATA] == ELFDATA2MSB;
    if ((size_t)(note.end - note.at) < 3 * size)
        return false;

    struct probe_site site;
    site.address = take_address(&note, size, big_endian);
    uint64_t linked_base = take_address(&note, size, big_endian);
    site.semaphore = take_address(&note, size, big_endian);
    site.provider = take_string(&note);
    site.name = take_string(&note);
    site.arguments = take_string(&note);
    if (!site.provider || !site.name || !site.arguments)
        return false;

    /* A tool that moves a finished file's sections leaves its notes as they were. */
    uint64_t shift = reader->base && linked_base ? reader->base - linked_base : 0;
    site.address += shift;
    if (site.semaphore)
        site.semaphore += shift;

    struct probe_sites *found = &reader->found;
    APPEND(found->sites, found->count, reader->capacity, site);
    return true;
}

static bool read_section(struct reader *reader, Elf_Data *data)
{
    if (!data || !data->d_buf)
        return data && data->d_size == 0;
    const char *bytes = data->d_buf;
    bool intact = true;
    for (size_t offset = 0; offset < data->d_size;) {
        GElf_Nhdr header;
        size_t owner;
        size_t body;
        offset = gelf_getnote(data, offset, &header, &owner, &body);
        if (offset == 0)
            return false;
        if (header.n_type == PROBE_NOTE_TYPE && header.n_namesz == sizeof PROBE_NOTE_OWNER &&
            memcmp(bytes + owner, PROBE_NOTE_OWNER, sizeof PROBE_NOTE_OWNER) == 0)
            intact &= read_note(reader,
                                (struct note_cursor){bytes + body, bytes + body + header.n_descsz});
    }
    return intact;
}

struct probe_sites probes_read(const struct binary *binary)
{
    struct reader reader = {.binary = binary};
    GElf_Shdr header;
    if (binary_next_section(binary->elf, NULL, PROBE_BASE_SECTION, &header))
        reader.base = header.sh_addr;

    Elf_Scn *section = NULL;
    while ((section = binary_next_section(binary->elf, section, PROBE_NOTE_SECTION, &header)))
        if (!read_section(&reader, elf_getdata(section, NULL)))
            reader.found.damaged = true;
    SORT(reader.found.sites, reader.found.count, probe_site_compare);
    return reader.found;
}

int probe_site_compare(const void *left, const void *right)
{
    const struct probe_site *a = left;
    const struct probe_site *b = right;
    int order = strcmp(a->provider, b->provider) ?: strcmp(a->name, b->name);
    return order ?: COMPARE(a->address, b->address);
}

/* Spaces part the operands, but one such as "8@[sp, 16]" has a space of its own. */
int probe_argument_count(const struct probe_site *site)
{
    int count = 0;
    int depth = 0;
    bool between = true;
    for (const char *at = site->arguments; *at; at++) {
        depth += (*at == '[' || *at == '(') - (*at == ']' || *at == ')');
        count += between && *at != ' ';
        between = *at == ' ' && depth == 0;
    }
    return count;
}

bool gc_probes_present(const struct binary *binary)
{
    struct probe_sites found = probes_read(binary);
    bool present = false;
    for (size_t i = 0; i < found.count && !present; i++)
        present = language_has_probe_provider(found.sites[i].provider);
    free(found.sites);
    return present;
}
