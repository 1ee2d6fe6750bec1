/* System calls are made directly, because libc's wrappers would let the thread be cancelled. */
#include "runtime/loader/files.h"

#include "base/scopes.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static uintptr_t parse_hex(const char **text)
{
    uintptr_t value = 0;
    for (char c; c = *(*text)++, (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f');)
        value = value * 16 + (c <= '9' ? c - '0' : c - 'a' + 10);
    return value;
}

static bool visit_line(const char *line, mapping_visitor *visit, void *context)
{
    struct address_range range;
    range.start = parse_hex(&line);
    range.end = parse_hex(&line);
    return visit(range, line, context);
}

bool loader_visit_mappings(char *line, size_t size, mapping_visitor *visit, void *context)
{
    KEEP_ERRNO;
    int maps = syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
    if (maps < 0)
        return false;
    bool goes_on = true;
    char buffer[256];
    size_t length = 0;
    for (long got; goes_on && (got = syscall(SYS_read, maps, buffer, sizeof buffer)) > 0;)
        for (long i = 0; i < got && goes_on; i++) {
            if (buffer[i] == '\n') {
                line[length] = '\0';
                goes_on = visit_line(line, visit, context);
                length = 0;
            } else if (length < size - 1) {
                line[length++] = buffer[i];
            }
        }
    syscall(SYS_close, maps);
    return true;
}

struct path_search {
    uintptr_t address;
    const char *path;
};

static bool search_path(struct address_range range, const char *rest, void *context)
{
    struct path_search *search = context;
    search->path = range_holds(range, search->address) ? strchr(rest, '/') : NULL;
    return !search->path;
}

bool loader_mapped_path(uintptr_t address, char line[static PATH_MAX])
{
    struct path_search search = {address, NULL};
    loader_visit_mappings(line, PATH_MAX, search_path, &search);
    if (search.path)
        memmove(line, search.path, strlen(search.path) + 1);
    return search.path;
}

static bool read_at(long file, void *buffer, size_t bytes, uint64_t offset)
{
    return syscall(SYS_pread64, file, buffer, bytes, offset) == (long)bytes;
}

static bool read_eh_frame_header(long file, Elf64_Shdr *section)
{
    static const char wanted[] = ".eh_frame";
    Elf64_Ehdr elf;
    Elf64_Shdr names;
    if (!read_at(file, &elf, sizeof elf, 0) ||
        !read_at(file, &names, sizeof names, elf.e_shoff + elf.e_shstrndx * sizeof names))
        return false;
    for (unsigned i = 0; i < elf.e_shnum; i++) {
        char name[sizeof wanted];
        if (read_at(file, section, sizeof *section, elf.e_shoff + i * sizeof *section) &&
            read_at(file, name, sizeof name, names.sh_offset + section->sh_name) &&
            memcmp(name, wanted, sizeof name) == 0)
            return true;
    }
    return false;
}

struct address_range loader_program_eh_frame(void)
{
    static _Atomic uintptr_t start, bytes;
    static atomic_bool searched; /* publishes the two above */
    if (!searched) {
        long file = syscall(SYS_openat, AT_FDCWD, "/proc/self/exe", O_RDONLY | O_CLOEXEC);
        Elf64_Shdr section;
        if (file >= 0 && read_eh_frame_header(file, &section)) {
            start = loader_map_of(AT_ENTRY)->l_addr + section.sh_addr;
            bytes = section.sh_size;
        }
        if (file >= 0)
            searched = syscall(SYS_close, file) == 0;
    }
    uintptr_t size = bytes; /* read first, as it is written last */
    return range_at(start, size);
}
