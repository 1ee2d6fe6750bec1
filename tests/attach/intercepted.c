/* intercepted PID: succeeds if the code of some module differs from its file. The padding after the
 * code, which holds the stub for remote calls, is not looked at. */
#include "tools/target/modules.h"

#include "tools/support/memory.h"

#include <stdlib.h>
#include <string.h>

static bool is_changed(pid_t pid, struct module *module)
{
    uint64_t bias;
    size_t file_bytes;
    Elf *elf = module->code && module->path[0] == '/' ? module_elf(module, &bias) : NULL;
    const char *file = elf ? elf_rawfile(elf, &file_bytes) : NULL;
    bool differs = false;
    GElf_Phdr segment;
    for (int i = 0; file && !differs && gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
            continue;
        char *code = must_alloc(segment.p_filesz, 1);
        differs = proc_read(pid, bias + segment.p_vaddr, code, segment.p_filesz) &&
                  memcmp(code, file + segment.p_offset, segment.p_filesz) != 0;
        free(code);
    }
    return differs;
}

int main(int argc, char **argv)
{
    struct modules *modules = argc == 2 ? modules_open((pid_t)strtol(argv[1], NULL, 10)) : NULL;
    if (!modules)
        return 2;
    bool found = false;
    for (size_t i = 0; !found && i < modules->count; i++)
        found = is_changed(modules->pid, &modules->items[i]);
    modules_close(modules);
    return !found;
}
