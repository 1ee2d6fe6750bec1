/* The functions of an x86-64 file, and the place in each where a mark belongs. */
#ifndef TOOLS_ELF_FUNCTIONS_H
#define TOOLS_ELF_FUNCTIONS_H

#include "tools/elf/binary.h"
#include "tools/languages/language.h"

struct function {
    const char *symbol; /* lasts while the binary is open */
    const struct language *language;
    uint64_t mark_address;
};

/* Returns how many there are in the full symbol table, or in the dynamic one of a stripped file.
 * The caller frees the array. */
size_t functions_read(const struct binary *binary, struct function **functions);

/* Whether a shell pattern matches the symbol, or the function's name in the source. */
bool function_matches(const struct function *function, const char *pattern);

#endif
