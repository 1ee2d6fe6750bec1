/* The USDT probes of one ELF file, as its notes describe them, and how more are added. */
#ifndef TOOLS_ELF_PROBE_NOTES_H
#define TOOLS_ELF_PROBE_NOTES_H

#include "tools/elf/binary.h"

#define PROBE_NOTE_SECTION ".note.stapsdt"
#define PROBE_BASE_SECTION ".stapsdt.base"
#define PROBE_NOTE_OWNER "stapsdt"
enum { PROBE_NOTE_TYPE = 3 };

/* One place where a probe fires. Inlining gives a probe several. */
struct probe_site {
    const char *provider;
    const char *name;
    const char *arguments; /* assembler operands, such as "8@%rdi -4@%esi" */
    uint64_t address;
    uint64_t semaphore; /* its address, or 0 */
};

struct probe_sites {
    struct probe_site *sites; /* in the order of probe_site_compare() */
    size_t count;
    bool damaged; /* some notes could not be read */
};

/* The strings last while the binary is open. The caller frees the array. */
struct probe_sites probes_read(const struct binary *binary);

/* Whether the file itself has a probe that memgc's scripts attach to. */
bool gc_probes_present(const struct binary *binary);

/* For qsort() and bsearch(): by provider, name and address. */
int probe_site_compare(const void *left, const void *right);

int probe_argument_count(const struct probe_site *site);

/* Writes a copy of an ELF file with more probes. */

/* Fills `fd`, an empty regular file that can be read too, with `input` and a note for each site.
 * `input` is a 64-bit file with nothing beyond its binary_extent(). Returns NULL, or what went
 * wrong. */
const char *marked_copy_write(const struct binary *input, const struct probe_site *sites,
                              size_t count, int fd);

#endif
