#include "tools/target/stub.h"

#include "tools/support/memory.h"
#include "tools/target/machine.h"

#include <string.h>
#include <sys/ptrace.h>
#include <unistd.h>

/* The last bytes of the last page of a module's code, if the code ends before them; or 0. */
static uint64_t find_padding(struct module *module, size_t bytes)
{
    uint64_t bias;
    Elf *elf = module_elf(module, &bias);
    GElf_Phdr segment;
    for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++) {
        uint64_t end = bias + segment.p_vaddr + segment.p_memsz;
        uint64_t spare = -end % (uint64_t)getpagesize();
        if (segment.p_type == PT_LOAD && (segment.p_flags & (PF_X | PF_W)) == PF_X &&
            spare >= bytes)
            return end + spare - bytes;
    }
    return 0;
}

uint64_t stub_address(const struct modules *modules)
{
    struct module *const hosts[] = {modules->loader, modules->libc, modules->program};
    uint64_t address = 0;
    for (size_t i = 0; machine_is_known && i < LENGTH_OF(hosts) && !address; i++)
        address = find_padding(hosts[i], machine_stub().bytes);
    return address;
}

bool stub_place(pid_t id, uint64_t address)
{
    struct machine_stub stub = machine_stub();
    char *present = must_alloc(stub.bytes, 1);
    bool is_placed = proc_read(id, address, present, stub.bytes);
    for (size_t at = 0; is_placed && at < stub.bytes; at += sizeof(long)) {
        long word;
        memcpy(&word, stub.code + at, sizeof word);
        is_placed = memcmp(&word, present + at, sizeof word) == 0 ||
                    ptrace(PTRACE_POKETEXT, id, address + at, word) == 0;
    }
    free(present);
    return is_placed;
}
