#include "runtime/producer/modules.h"

#include "base/hash.h"
#include "runtime/producer/process.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SMALLEST_PAGE = 4096 };

struct module {
    uintptr_t start;
    uintptr_t bytes;
    uintptr_t bias;
    uint64_t number;
    const char *name;
    const uint8_t *build_id;
    size_t build_id_bytes;
};

/* An open-addressed set, whose indexes are the modules' numbers. */
static struct {
    _Atomic uint64_t fingerprint;
    atomic_uint announced_in; /* a value of memgc_process.trace */
} numbers[PLACE_MODULES];

/* The two that nearly every stack crosses, and that cannot be unloaded. */
static struct module program, libc;
static char program_path[PATH_MAX];

static void find_build_id_in(struct module *module, const ElfW(Phdr) * segment)
{
    size_t padding = segment->p_align == 8 ? 7 : 3;
    const uint8_t *notes = (const uint8_t *)(module->bias + segment->p_vaddr);
    for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment->p_filesz;) {
        const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)(notes + at);
        size_t contents = (at + sizeof *note + note->n_namesz + padding) & ~padding;
        at = (contents + note->n_descsz + padding) & ~padding;
        if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU" &&
            contents + note->n_descsz <= segment->p_filesz &&
            note->n_descsz <= MESSAGE_BUILD_ID_BYTES && !memcmp(note + 1, "GNU", sizeof "GNU")) {
            module->build_id = notes + contents;
            module->build_id_bytes = note->n_descsz;
            return;
        }
    }
}

static void find_build_id(struct module *module, const ElfW(Phdr) * segments, size_t count)
{
    for (size_t i = 0; i < count && !module->build_id; i++)
        if (segments[i].p_type == PT_NOTE &&
            module->bias + segments[i].p_vaddr - module->start < module->bytes)
            find_build_id_in(module, &segments[i]);
}

/* Leaves the number 0 if all have been given out. */
static void find_number(struct module *module)
{
    uint64_t fingerprint = module->build_id
                               ? hash_bytes(module->build_id, module->build_id_bytes)
                               : hash_bytes(module->name, strlen(module->name)) + module->bytes;
    fingerprint |= UINT64_C(1) << 63;
    for (size_t i = 0; i < PLACE_MODULES; i++) {
        size_t number = 1 + (fingerprint + i) % (PLACE_MODULES - 1);
        uint64_t found = numbers[number].fingerprint;
        if ((!found &&
             atomic_compare_exchange_strong(&numbers[number].fingerprint, &found, fingerprint)) ||
            found == fingerprint) {
            module->number = number;
            return;
        }
    }
}

/* The module cannot go away meanwhile, as this thread has a frame in it. */
static void find_library(uintptr_t instruction, struct module *module)
{
    struct dl_find_object object;
    *module = (struct module){0};
    if (_dl_find_object((void *)instruction, &object) != 0)
        return;
    module->start = (uintptr_t)object.dlfo_map_start;
    module->bytes = (uintptr_t)object.dlfo_map_end - module->start;
    module->bias = object.dlfo_link_map->l_addr;
    module->name = object.dlfo_link_map->l_name;

    const ElfW(Ehdr) *header = object.dlfo_map_start;
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) == 0 &&
        header->e_phoff + header->e_phnum * sizeof(ElfW(Phdr)) <= SMALLEST_PAGE)
        find_build_id(module, (const ElfW(Phdr) *)(module->start + header->e_phoff),
                      header->e_phnum);
    find_number(module);
    if (module->number == 0)
        *module = (struct module){0};
}

static uintptr_t parse_hex(const char **text)
{
    uintptr_t value = 0;
    for (char c; c = *(*text)++, (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f');)
        value = value * 16 + (c <= '9' ? c - '0' : c - 'a' + 10);
    return value;
}

/* Returns the path in a line of /proc/self/maps, if the line covers `address`. */
static const char *path_if_covers(const char *line, uintptr_t address)
{
    uintptr_t start = parse_hex(&line);
    uintptr_t end = start <= address ? parse_hex(&line) : 0;
    return address < end ? strchr(line, '/') : NULL;
}

/* Asks the kernel which file is mapped at `address`. The wrappers of these system calls would be
 * points of cancellation. */
static bool read_mapped_path(uintptr_t address, char line[static PATH_MAX])
{
    int saved_errno = errno;
    int maps = syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
    const char *path = NULL;
    char buffer[256];
    size_t length = 0;
    for (long got;
         maps >= 0 && !path && (got = syscall(SYS_read, maps, buffer, sizeof buffer)) > 0;)
        for (long i = 0; i < got && !path; i++) {
            if (buffer[i] == '\n') {
                line[length] = '\0';
                path = path_if_covers(line, address);
                length = 0;
            } else if (length < PATH_MAX - 1) {
                line[length++] = buffer[i];
            }
        }
    if (path)
        memmove(line, path, strlen(path) + 1);
    if (maps >= 0)
        syscall(SYS_close, maps);
    errno = saved_errno;
    return path;
}

/* The loader describes a program with gaps one segment at a time, so its headers are read here. */
static void find_program(void)
{
    const ElfW(Phdr) *segments = (const ElfW(Phdr) *)getauxval(AT_PHDR);
    size_t count = getauxval(AT_PHNUM);
    uintptr_t entry = getauxval(AT_ENTRY);
    struct dl_find_object object;
    if (_dl_find_object((void *)entry, &object) != 0)
        return;

    uintptr_t low = UINTPTR_MAX, high = 0;
    for (const ElfW(Phdr) *segment = segments; segment < segments + count; segment++)
        if (segment->p_type == PT_LOAD) {
            low = segment->p_vaddr < low ? segment->p_vaddr : low;
            high = segment->p_vaddr + segment->p_memsz;
        }
    uintptr_t bias = object.dlfo_link_map->l_addr;
    program = (struct module){
        .start = bias + low, .bytes = high - low, .bias = bias, .name = program_path};

    /* Where no loader was mapped, the kernel may have run the loader itself. */
    long length = getauxval(AT_BASE) == 0 ? 0
                                          : syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe",
                                                    program_path, sizeof program_path - 1);
    if (length <= 0 && !read_mapped_path(entry, program_path))
        memgc_draft_text(program_path, (const char *)getauxval(AT_EXECFN), sizeof program_path);
    find_build_id(&program, segments, count);
    find_number(&program);
}

const char *memgc_modules_start(void)
{
    if (!program.name) {
        find_program();
        find_library((uintptr_t)gnu_get_libc_version(), &libc);
    }
    return program_path;
}

static bool holds(const struct module *module, uintptr_t return_address)
{
    return return_address - 1 - module->start < module->bytes;
}

/* `library` is the last one that was found for this stack, or zeros. */
static const struct module *find_module(uintptr_t address, struct module *library)
{
    if (holds(&program, address))
        return &program;
    if (holds(&libc, address))
        return &libc;
    if (!holds(library, address))
        find_library(address - 1, library);
    return library;
}

uintptr_t memgc_modules_place(uintptr_t *addresses, size_t count)
{
    unsigned trace = memgc_process.trace;
    struct module library = {0};
    for (size_t i = 0; i < count;) {
        const struct module module = *find_module(addresses[i], &library);
        if (module.number == 0) {
            addresses[i++] &= PLACE_OFFSET_MASK;
            continue;
        }
        if (numbers[module.number].announced_in != trace)
            return addresses[i];
        do
            addresses[i] += (module.number << PLACE_OFFSET_BITS) - module.bias;
        while (++i < count && holds(&module, addresses[i]));
    }
    return 0;
}

bool memgc_modules_announce(uintptr_t address, bool in_handler)
{
    unsigned trace = memgc_process.trace;
    struct module library = {0};
    const struct module *module = find_module(address, &library);
    if (module->number == 0)
        return true;
    struct draft draft = {.in_handler = in_handler};
    struct module_message *message =
        memgc_draft_begin(&draft, MESSAGE_MODULE, sizeof *message + PATH_MAX);
    if (!message)
        return false;

    message->number = module->number;
    message->build_id_bytes = module->build_id_bytes;
    if (module->build_id)
        memcpy(message->build_id, module->build_id, module->build_id_bytes);
    /* A relative name dates from a directory that the program may have left. */
    if (module->name[0] == '/' || !read_mapped_path(address - 1, message->path))
        memgc_draft_text(message->path, module->name, PATH_MAX);
    memgc_draft_send(&draft, message->path + strlen(message->path) + 1);

    /* Only now may another thread's stack use the number. */
    numbers[module->number].announced_in = trace;
    return true;
}
