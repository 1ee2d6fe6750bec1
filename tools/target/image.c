#include "tools/target/image.h"

#include "tools/support/memory.h"
#include "tools/support/text.h"
#include "tools/target/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static int open_regular(char *path)
{
    struct stat status;
    bool is_regular = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    int descriptor = is_regular ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    free(path);
    return descriptor;
}

/* Only root may open map_files. libdwfl reads from memory what has no file. */
static int find_file(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
                     char **file_name, Elf **elf)
{
    const struct image *image = *context;
    const struct area *first = area_list_at(&image->mappings, base);
    if (!first || name[0] != '/')
        return dwfl_linux_proc_find_elf(module, context, name, base, file_name, elf);
    int descriptor = open_regular(
        must_format("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, image->pid, base, first->end));
    if (descriptor < 0)
        descriptor = open_regular(must_format("/proc/%d/root%s", image->pid, name));
    return descriptor >= 0
               ? descriptor
               : dwfl_linux_proc_find_elf(module, context, "/ (deleted)", base, file_name, elf);
}

static int find_no_debug_file(Dwfl_Module *module, void **context, const char *name,
                              Dwarf_Addr base, const char *file, const char *link, GElf_Word crc,
                              char **debug_file)
{
    (void)module, (void)context, (void)name, (void)base, (void)file, (void)link, (void)crc;
    *debug_file = NULL;
    return -1;
}

static pid_t no_next_thread(Dwfl *modules, void *image, void **thread)
{
    (void)modules, (void)image, (void)thread;
    return 0;
}

static bool get_thread(Dwfl *modules, pid_t id, void *image, void **thread)
{
    (void)modules, (void)id;
    *thread = image;
    return true;
}

static bool read_word(Dwfl *modules, Dwarf_Addr address, Dwarf_Word *word, void *context)
{
    (void)modules;
    const struct image *image = context;
    return proc_read(image->unwound->id, address, word, sizeof *word);
}

static bool give_registers(Dwfl_Thread *thread, void *context)
{
    const struct image *image = context;
    struct machine_view view = machine_view(&image->unwound->registers);
    return dwfl_thread_state_registers(thread, 0, view.dwarf_count, view.dwarf);
}

static int adopt(Dwfl_Module *module, void **context, const char *name, Dwarf_Addr base,
                 void *image)
{
    (void)module, (void)name, (void)base;
    *context = image;
    return DWARF_CB_OK;
}

void image_refresh(struct image *image)
{
    area_list_free(&image->mappings);
    image->mappings = proc_mappings(image->pid);
    dwfl_report_begin(image->modules);
    dwfl_linux_proc_report(image->modules, image->pid);
    dwfl_report_end(image->modules, NULL, NULL);
    dwfl_getmodules(image->modules, adopt, image, 0);

    char *link = must_format("/proc/%d/exe", image->pid), path[PATH_MAX] = "";
    bool has_path = readlink(link, path, sizeof path - 1) > 0;
    free(link);
    char *remark = strstr(path, " (deleted)");
    if (remark)
        *remark = '\0';
    image->program = NULL;
    for (size_t i = 0; has_path && !image->program && i < image->mappings.count; i++)
        if (strcmp(image->mappings.items[i].name, path) == 0)
            image->program = image_module_at(image, image->mappings.items[i].start);
    image->libc = image_module_named(image, "libc.so.6");
    image->loader = image_module_named(image, "ld-linux");
}

struct image *image_open(pid_t pid)
{
    static const Dwfl_Callbacks files = {find_file, find_no_debug_file, NULL, NULL};
    static const Dwfl_Thread_Callbacks threads = {no_next_thread, get_thread, read_word,
                                                  give_registers, NULL,       NULL};
    pid_t living = proc_living_thread(pid);
    char *maps = living ? proc_text(living, "maps") : NULL;
    if (!maps) {
        errno = living && errno != ENOENT ? errno : ESRCH;
        return NULL;
    }
    free(maps);
    struct image *image = must_alloc(1, sizeof *image);
    *image = (struct image){.pid = living, .modules = must(dwfl_begin(&files))};
    image_refresh(image);
    dwfl_attach_state(image->modules, NULL, living, &threads, image);
    return image;
}

void image_close(struct image *image)
{
    if (!image)
        return;
    dwfl_end(image->modules);
    area_list_free(&image->mappings);
    free(image);
}

Dwfl_Module *image_module_at(const struct image *image, uint64_t address)
{
    Dwarf_Addr start = 0, end = 0;
    Dwfl_Module *module = dwfl_addrmodule(image->modules, address);
    dwfl_module_info(module, NULL, &start, &end, NULL, NULL, NULL, NULL);
    return start <= address && address < end ? module : NULL;
}

/* By its code, since a program may also map such a file as data. */
Dwfl_Module *image_module_named(const struct image *image, const char *prefix)
{
    for (size_t i = 0; i < image->mappings.count; i++) {
        const struct area *mapping = &image->mappings.items[i];
        if (mapping->is_executable && text_starts_with(basename(mapping->name), prefix))
            return image_module_at(image, mapping->start);
    }
    return NULL;
}

const char *image_module_path(Dwfl_Module *module)
{
    return dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
}

uint64_t image_symbol(Dwfl_Module *module, const char *name)
{
    int count = dwfl_module_getsymtab(module);
    size_t length = strlen(name);
    for (int i = dwfl_module_getsymtab_first_global(module); i >= 0 && i < count; i++) {
        GElf_Sym symbol;
        GElf_Addr address;
        const char *found = dwfl_module_getsym_info(module, i, &symbol, &address, NULL, NULL, NULL);
        /* A full symbol table has the version after the name. */
        if (found && symbol.st_shndx != SHN_UNDEF && strncmp(found, name, length) == 0 &&
            (found[length] == '\0' || found[length] == '@'))
            return GELF_ST_TYPE(symbol.st_info) == STT_TLS ? symbol.st_value : address;
    }
    return 0;
}

struct walk {
    uint64_t *frames;
    size_t count, capacity;
};

static int add_frame(Dwfl_Frame *frame, void *context)
{
    struct walk *walk = context;
    Dwarf_Addr pc;
    bool is_exact;
    if (walk->count == walk->capacity || !dwfl_frame_pc(frame, &pc, &is_exact))
        return DWARF_CB_ABORT;
    if (is_exact && walk->count > 0)
        walk->frames[walk->count - 1] = 0;
    walk->frames[walk->count++] = is_exact ? pc : pc - 1;
    return DWARF_CB_OK;
}

size_t image_stack(struct image *image, const struct thread *thread, uint64_t *frames,
                   size_t capacity)
{
    struct walk walk = {.capacity = capacity};
    walk.frames = frames;
    image->unwound = thread;
    dwfl_getthread_frames(image->modules, thread->id, add_frame, &walk);
    image->unwound = NULL;
    return walk.count;
}
