#include "tools/elf/binary.h"

#include "tools/support/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static uint64_t extend(uint64_t extent, uint64_t offset, uint64_t size)
{
    uint64_t end;
    if (__builtin_add_overflow(offset, size, &end))
        return UINT64_MAX;
    return size > 0 && end > extent ? end : extent;
}

uint64_t binary_extent(const struct binary *binary)
{
    const GElf_Ehdr *header = &binary->header;
    size_t segments = 0;
    size_t sections = 0;
    if (elf_getphdrnum(binary->elf, &segments) != 0 || elf_getshdrnum(binary->elf, &sections) != 0)
        return UINT64_MAX;
    /* libelf counts no sections in a file that ends before their table does. */
    if (sections < header->e_shnum)
        sections = header->e_shnum;

    uint64_t extent = header->e_ehsize;
    extent = extend(extent, header->e_phoff, (uint64_t)segments * header->e_phentsize);
    extent = extend(extent, header->e_shoff, (uint64_t)sections * header->e_shentsize);
    GElf_Phdr segment;
    for (size_t i = 0; i < segments && gelf_getphdr(binary->elf, i, &segment); i++)
        extent = extend(extent, segment.p_offset, segment.p_filesz);
    GElf_Shdr section;
    for (Elf_Scn *at = NULL; (at = elf_nextscn(binary->elf, at)) && gelf_getshdr(at, &section);)
        if (section.sh_type != SHT_NOBITS)
            extent = extend(extent, section.sh_offset, section.sh_size);
    return extent;
}

static const char *other_kind(const struct binary *binary)
{
    char magic[2];
    if (binary->elf && elf_kind(binary->elf) == ELF_K_AR)
        return "is an archive; name the program that it is linked into";
    if (pread(binary->fd, magic, sizeof magic, 0) == sizeof magic && !memcmp(magic, "#!", 2))
        return "is a script or bytecode, not an ELF file; name the program that runs it";
    return "is not an ELF file";
}

static const char *begin(struct binary *binary, const char *path)
{
    struct stat status;
    /* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
    binary->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (binary->fd < 0 || fstat(binary->fd, &status) != 0)
        return strerror(errno);
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? "is a directory" : "is not a regular file";

    elf_version(EV_CURRENT);
    binary->elf = elf_begin(binary->fd, ELF_C_READ, NULL);
    if (!binary->elf || !gelf_getehdr(binary->elf, &binary->header))
        return other_kind(binary);
    if (binary_extent(binary) > (uint64_t)status.st_size)
        return "is an ELF file that is cut short or damaged";

    char *real = realpath(path, NULL);
    binary->path = real ? real : must_strdup(path);
    return NULL;
}

const char *binary_open(struct binary *binary, const char *path)
{
    *binary = (struct binary){0};
    const char *problem = begin(binary, path);
    if (problem)
        binary_close(binary);
    return problem;
}

void binary_close(struct binary *binary)
{
    elf_end(binary->elf);
    if (binary->fd >= 0)
        close(binary->fd);
    free(binary->path);
    *binary = (struct binary){.fd = -1};
}

bool binary_passes(const char *path, bool (*test)(const struct binary *binary))
{
    struct binary binary;
    bool passes = binary_open(&binary, path) == NULL && test(&binary);
    binary_close(&binary);
    return passes;
}

Elf_Scn *binary_next_section(Elf *elf, Elf_Scn *section, const char *name, GElf_Shdr *header)
{
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    while ((section = elf_nextscn(elf, section)) && gelf_getshdr(section, header)) {
        const char *found = elf_strptr(elf, names, header->sh_name);
        if (found && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

static bool section_holds(Elf_Scn *section, const void *bytes, size_t size)
{
    const Elf_Data *data = section != NULL ? elf_getdata(section, NULL) : NULL;
    return data != NULL && data->d_buf != NULL &&
           memmem(data->d_buf, data->d_size, bytes, size) != NULL;
}

bool binary_names(const struct binary *binary, const char *table, const char *name)
{
    GElf_Shdr header;
    return section_holds(binary_next_section(binary->elf, NULL, table, &header), name,
                         strlen(name) + 1);
}

bool binary_holds(const struct binary *binary, const char *name, const char *text)
{
    GElf_Shdr header;
    return section_holds(binary_next_section(binary->elf, NULL, name, &header), text, strlen(text));
}

bool binary_defines(const struct binary *binary, const char *table, const char *name)
{
    GElf_Shdr header;
    Elf_Scn *section = binary_next_section(binary->elf, NULL, table, &header);
    const char *ending = name + (*name == '*');
    /* Nearly every file fails this test, which is much quicker than a walk of its symbols. */
    if (!section ||
        !section_holds(elf_getscn(binary->elf, header.sh_link), ending, strlen(ending) + 1))
        return false;
    Elf_Data *symbols = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; symbols && symbols->d_buf && gelf_getsym(symbols, i, &symbol); i++) {
        const char *found = elf_strptr(binary->elf, header.sh_link, symbol.st_name);
        if (found && symbol.st_shndx != SHN_UNDEF && fnmatch(name, found, 0) == 0)
            return true;
    }
    return false;
}
