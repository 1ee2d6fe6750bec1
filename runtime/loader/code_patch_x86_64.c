/* The patch is one instruction, `jmp *offset(%rip)`, so one store puts it in or takes it out. The
 * word that it reads must be within 2 GiB, and gets a page of its own.
 */
#include "runtime/loader/code_patch.h"

#include "runtime/loader/near_pages.h"

#include <string.h>
#include <sys/mman.h>

enum { PAGE_BYTES = 4096, BREAKPOINT = 0xcc, ENDBR64_BYTES = 4 };

struct __attribute__((packed)) jump {
    uint8_t opcode[2];
    int32_t offset; /* from the end of the instruction */
};

static bool store_code(void *address, uint64_t code)
{
    size_t into_page = (uintptr_t)address % PAGE_BYTES;
    char *page = (char *)address - into_page;
    size_t size = into_page + sizeof code;
    /* Other threads may be running in the page, so it stays executable throughout. */
    if (mprotect(page, size, PROT_READ | PROT_WRITE | PROT_EXEC) != 0)
        return false;
    __asm__ volatile("xchgq %0, (%1)" : "+r"(code) : "r"(address) : "memory");
    mprotect(page, size, PROT_READ | PROT_EXEC);
    return true;
}

/* A tracer may take its breakpoint away while we hold a copy, which we would then put back. */
static bool has_breakpoint(const uint8_t *code)
{
    return code[0] == BREAKPOINT || memcmp(code, "\xf3\x0f\x1e\xfa\xcc", ENDBR64_BYTES + 1) == 0;
}

bool code_patch_apply(struct code_patch *patch, void *function, void *replacement)
{
    void **target =
        has_breakpoint(function) ? NULL : near_page_map(function, PROT_READ | PROT_WRITE);
    if (!target)
        return false;
    *target = replacement;
    mprotect(target, PAGE_BYTES, PROT_READ);

    patch->function = function;
    memcpy(&patch->saved_code, function, sizeof patch->saved_code);
    intptr_t offset = (intptr_t)target - (intptr_t)function - sizeof(struct jump);
    struct jump jump = {{0xff, 0x25}, offset};
    uint64_t code = patch->saved_code;
    memcpy(&code, &jump, sizeof jump);
    if (jump.offset == offset && store_code(function, code))
        return true;
    munmap(target, PAGE_BYTES);
    return false;
}

bool code_patch_remove(const struct code_patch *patch)
{
    return store_code(patch->function, patch->saved_code);
}
