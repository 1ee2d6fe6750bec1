/* Writes a copy of an ELF file with more probes. */
#ifndef TOOLS_ELF_MARKED_COPY_H
#define TOOLS_ELF_MARKED_COPY_H

#include "tools/elf/probe_notes.h"

/* Fills `fd`, an empty regular file that can be read too, with `input` and a note for each site.
 * `input` is a 64-bit file with nothing beyond its binary_extent(). Returns NULL, or what went
 * wrong. */
const char *marked_copy_write(const struct binary *input, const struct probe_site *sites,
                              size_t count, int fd);

#endif
