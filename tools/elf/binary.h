/* An ELF file that is read and never run. */
#ifndef TOOLS_ELF_BINARY_H
#define TOOLS_ELF_BINARY_H

#include <gelf.h>
#include <stdbool.h>

struct binary {
    char *path; /* absolute, with links followed */
    int fd;
    Elf *elf;
    GElf_Ehdr header;
};

/* Returns NULL, or else what is wrong, as a phrase to print after the path and a colon. Closing
 * is then harmless, but not needed. */
const char *binary_open(struct binary *binary, const char *path);
void binary_close(struct binary *binary);
/* Whether the file opens, and `test` is true of it. */
bool binary_passes(const char *path, bool (*test)(const struct binary *binary));

/* The next section called `name` after `section`, which may be NULL; NULL if there is none. */
Elf_Scn *binary_next_section(Elf *elf, Elf_Scn *section, const char *name, GElf_Shdr *header);

/* Whether the section of strings called `table` has one that ends in `name`. */
bool binary_names(const struct binary *binary, const char *table, const char *name);

/* Whether the section called `name` holds `text` anywhere. */
bool binary_holds(const struct binary *binary, const char *name, const char *text);

/* Whether the table of symbols called `table` defines `name`, in which a first `*` stands for any
 * prefix. */
bool binary_defines(const struct binary *binary, const char *table, const char *name);

/* The number of bytes that the headers, segments and sections account for. */
uint64_t binary_extent(const struct binary *binary);

#endif
