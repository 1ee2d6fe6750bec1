/* Turns an address in an ELF module into function, file and line.
 *
 * All work is put off until an address needs it. Nothing here is thread-safe. Modules and strings
 * belong to their `struct symbols` and last as long as it does.
 */
#ifndef TOOLS_SYMBOLS_SYMBOLS_H
#define TOOLS_SYMBOLS_SYMBOLS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct elf_file;
struct symbols;
struct symbols_module;

struct symbols_options {
    /* Whether to ask the servers in DEBUGINFOD_URLS for what is not on this machine. Set it only
     * when the user has asked. MEMGC_DEBUGINFOD=1 asks too. */
    bool debuginfod;
    /* Whether DWARF is to keep its lists of where local variables are, which are large. */
    bool variables;
    /* Told, in one line, why a module gets no names: it is missing, say, or has been rebuilt.
     * May be NULL. */
    void (*warn)(void *context, const char *message);
    void *context;
};

struct symbols_frame {
    const char *function; /* demangled; "libfoo.so+0x1234" where no symbol covers the address */
    const char *file;     /* the module's path where there is no line table */
    unsigned line;        /* 0 if unknown */
    unsigned column;      /* 0 if unknown */
};

enum {
    SYMBOLS_MAX_FRAMES = 64,
    SYMBOLS_MAX_NAME_BYTES = 512, /* longer names are abridged, and stay distinct */
};

/* `options` may be NULL, and is copied. MEMGC_DEBUG_PATH is read now: see memgc-symbols(7). */
struct symbols *symbols_create(const struct symbols_options *options);
void symbols_destroy(struct symbols *symbols);

/* The module with this path and build id; the same again for the same arguments. It opens nothing.
 * A file with another build id is never used. With build_id_bytes 0, the file is taken on trust. */
struct symbols_module *symbols_module(struct symbols *symbols, const char *path,
                                      const void *build_id, size_t build_id_bytes);

/* The same for a module whose `file` has been opened through its process, and is taken over. The
 * path then need not lead to it. `file` may be closed. */
struct symbols_module *symbols_module_in_file(struct symbols *symbols, const char *path,
                                              const void *build_id, size_t build_id_bytes,
                                              struct elf_file *file);

/* Keeps quiet if the module's file is not on this machine. */
void symbols_module_allow_missing(struct symbols_module *module);

/* Describes the instruction at `offset`, which is its address less the module's load bias (l_addr
 * or dlpi_addr). For a return address, pass one less.
 *
 * frames[0] is the innermost inlined function, and the last is the real one. Returns how many
 * there are, which is at least one. Results are not cached: ask once for each address. */
size_t symbols_resolve(struct symbols_module *module, uint64_t offset,
                       struct symbols_frame frames[static SYMBOLS_MAX_FRAMES]);

/* For a reader of more than functions. A file may be closed, and `debuginfo` NULL. They last until
 * symbols_resolve() finds that a file has been written over. */
struct symbols_sources {
    const struct elf_file *file, *debug_file;
    struct debuginfo *debuginfo;
};

struct symbols_sources symbols_module_sources(struct symbols_module *module);

#endif
