#include "runtime/producer/module_numbers.h"

#include "base/hash.h"
#include "runtime/loader/files.h"
#include "runtime/producer/process_state.h"

#include <errno.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

struct numbered_module {
    struct address_range range;
    uintptr_t bias;
    uint64_t number;
    const char *name;
    struct address_range build_id;
};

/* An open-addressed set, whose indexes are the modules' numbers. A module first tries one of the
 * lowest, so that a small program touches one page of each table. */
enum { FIRST_NUMBERS = 128 };
static _Atomic uint64_t fingerprints[PLACE_MODULES];
static atomic_uint announced_in[PLACE_MODULES]; /* values of memgc_process.trace */

/* The two that nearly every stack crosses, and that cannot be unloaded. */
static struct numbered_module program, libc;
static char program_path[PATH_MAX], started_path[PATH_MAX];

static void find_number(struct numbered_module *module)
{
    uint64_t fingerprint =
        range_bytes(module->build_id)
            ? hash_bytes((const void *)module->build_id.start, range_bytes(module->build_id))
            : hash_bytes(module->name, strlen(module->name)) + range_bytes(module->range);
    fingerprint |= UINT64_C(1) << 63;
    for (size_t i = 0; i < PLACE_UNNUMBERED; i++) {
        size_t number =
            1 + (i == 0 ? fingerprint % FIRST_NUMBERS : (fingerprint + i) % (PLACE_UNNUMBERED - 1));
        uint64_t found = fingerprints[number];
        if ((!found &&
             atomic_compare_exchange_strong(&fingerprints[number], &found, fingerprint)) ||
            found == fingerprint) {
            module->number = number;
            return;
        }
    }
    module->number = PLACE_UNNUMBERED;
    module->bias = 0;
}

/* The module cannot go away meanwhile, as this thread has a frame in it. `name` may be NULL. */
static struct loaded_module describe(uintptr_t instruction, const char *name,
                                     struct numbered_module *module)
{
    struct loaded_module loaded = loader_module_at((const void *)instruction);
    *module = (struct numbered_module){0};
    if (loaded.map) {
        *module = (struct numbered_module){.range = loaded.range,
                                           .bias = loaded.map->l_addr,
                                           .name = name ? name : loaded.map->l_name,
                                           .build_id = loader_build_id(&loaded)};
        if (range_bytes(module->build_id) > MESSAGE_BUILD_ID_BYTES)
            module->build_id = (struct address_range){0};
        find_number(module);
    }
    return loaded;
}

/* A module's range may have holes in which other code is mapped, as ld.so's has on some kernels.
 * So a library stands only for the segment that holds the instruction. */
static void describe_library(uintptr_t instruction, struct numbered_module *module)
{
    struct loaded_module loaded = describe(instruction, NULL, module);
    if (loaded.segment_count == 0)
        return;
    const Elf64_Phdr *segment = loader_segment_at(&loaded, PT_LOAD, (const void *)instruction);
    if (segment)
        module->range = range_at(loaded.map->l_addr + segment->p_vaddr, segment->p_memsz);
    else
        *module = (struct numbered_module){0};
}

static void find_program(void)
{
    uintptr_t entry = getauxval(AT_ENTRY);
    /* Where no loader was mapped, the kernel may have run the loader itself. */
    long length = getauxval(AT_BASE) == 0 ? 0
                                          : syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/exe",
                                                    program_path, sizeof program_path - 1);
    if (length <= 0 && !loader_mapped_path(entry, program_path))
        memgc_draft_text(program_path, (const char *)getauxval(AT_EXECFN), sizeof program_path);
    describe(entry, program_path, &program);
}

/* The link by which the program was started, if it has another name than its target; else "". A
 * script's path does not count: the first argument is then the interpreter, and so differs from it.
 */
static void find_started_path(void)
{
    const char *path = (const char *)getauxval(AT_EXECFN);
    if (!path || getauxval(AT_BASE) == 0 ||
        strcmp(basename(path), program_invocation_short_name) != 0 ||
        strcmp(basename(path), basename(program_path)) == 0)
        return;
    long length = 0;
    if (path[0] != '/') {
        length = syscall(SYS_readlinkat, AT_FDCWD, "/proc/self/cwd", started_path,
                         sizeof started_path - 2);
        if (length <= 0)
            return;
        started_path[length++] = '/';
        path += strncmp(path, "./", 2) == 0 ? 2 : 0;
    }
    memgc_draft_text(started_path + length, path, sizeof started_path - length);
}

const char *memgc_modules_start(void)
{
    if (!program.name) {
        find_program();
        find_started_path();
        describe((uintptr_t)gnu_get_libc_version(), NULL, &libc);
    }
    return started_path[0] ? started_path : program_path;
}

static bool holds(const struct numbered_module *module, uintptr_t return_address)
{
    return range_holds(module->range, return_address - 1);
}

/* `library` is the last one that was found for this stack, or zeros. */
static const struct numbered_module *find_module(uintptr_t address, struct numbered_module *library)
{
    if (holds(&program, address))
        return &program;
    if (holds(&libc, address))
        return &libc;
    if (!holds(library, address))
        describe_library(address - 1, library);
    return library;
}

uintptr_t memgc_modules_place(uintptr_t *addresses, size_t count)
{
    unsigned trace = memgc_process.trace;
    struct numbered_module library = {0};
    for (size_t i = 0; i < count;) {
        const struct numbered_module module = *find_module(addresses[i], &library);
        if (module.number == 0) {
            addresses[i++] &= PLACE_OFFSET_MASK;
            continue;
        }
        if (announced_in[module.number] != trace)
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
    struct numbered_module library = {0};
    const struct numbered_module *module = find_module(address, &library);
    if (module->number == 0)
        return true;
    /* A plug-in may soon be unloaded and deleted, so the recorder must open it at once. */
    struct draft draft = {.in_handler = in_handler, .urgent = module == &library};
    struct module_message *message =
        memgc_draft_begin(&draft, MESSAGE_MODULE, sizeof *message + PATH_MAX);
    if (!message)
        return false;

    message->address = address - 1;
    message->number = module->number;
    message->build_id_bytes = range_bytes(module->build_id);
    if (range_bytes(module->build_id))
        memcpy(message->build_id, (const void *)module->build_id.start,
               range_bytes(module->build_id));
    /* A relative name is of no use if the program has changed directory. The vDSO has no file. */
    bool is_vdso = module->range.start == getauxval(AT_SYSINFO_EHDR);
    if (module->name[0] == '/' || is_vdso || !loader_mapped_path(address - 1, message->path))
        memgc_draft_text(message->path, module->name, PATH_MAX);
    memgc_draft_send(&draft, message->path + strlen(message->path) + 1);

    /* Only now may another thread's stack use the number. */
    announced_in[module->number] = trace;
    return true;
}
