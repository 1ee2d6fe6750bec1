/* MiniDebugInfo: the symbols that are not exported, as an ELF file that is packed with xz into the
 * section .gnu_debugdata. Fedora and RHEL leave it in every stripped file. */
#ifndef TOOLS_SYMBOLS_MINI_DEBUGINFO_H
#define TOOLS_SYMBOLS_MINI_DEBUGINFO_H

#include "tools/symbols/debug_files.h"
#include "tools/symbols/symtab.h"

/* Starts as zeros, which is an empty table. */
struct mini_debuginfo {
    char *image;
    Elf *elf;
    struct symtab symtab;
};

/* Returns NULL, also where the file has none, or else why it cannot be read. */
const char *mini_debuginfo_load(struct mini_debuginfo *mini, const struct elf_file *file);
void mini_debuginfo_free(struct mini_debuginfo *mini);

#endif
