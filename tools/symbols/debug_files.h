/* Finds and opens the ELF files that describe a module, and only those with its build id. */
#ifndef TOOLS_SYMBOLS_DEBUG_FILES_H
#define TOOLS_SYMBOLS_DEBUG_FILES_H

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

struct build_id {
    const unsigned char *bytes;
    size_t size; /* 0 if there is none */
};

/* All zeros while it is not open. */
struct elf_file {
    Elf *elf;
    char *path; /* with no symbolic link in it */
    int descriptor;
    struct stat status;
    uint64_t head_hash; /* of its first bytes, which hold the build id */
    pid_t seen_by;      /* if not 0, `path` is in this process's mount namespace */
};

/* Where separate debug files are looked for. */
struct debug_search {
    char *roots;     /* with colons between */
    bool debuginfod; /* cleared if its library is missing */
    bool variables;  /* whether the places of local variables are to be read */
    struct debuginfod *client;
};

/* Returns NULL, or why the file is of no use. An empty `id` matches any file. */
const char *elf_file_open(struct elf_file *file, const char *path, struct build_id id);

/* The same for any build, by a `way` such as a link in /proc, to the file that `path` once named.
 */
const char *elf_file_open_as(struct elf_file *file, const char *way, const char *path);

/* Gives the file a descriptor again, if its path still names it. libdw finds split DWARF by that.
 */
void elf_file_reopen(struct elf_file *file);

/* Gives up the descriptor, since a program can have more modules than we may have open files. */
void elf_file_detach(struct elf_file *file);

/* Whether the file has been written in place since it was opened. Its mapping would then give
 * wrong names, or SIGBUS. */
bool elf_file_changed(const struct elf_file *file);

void elf_file_close(struct elf_file *file);

struct build_id elf_file_build_id(const struct elf_file *file);
/* An empty `id` matches any file. */
bool elf_file_is_build(const struct elf_file *file, struct build_id id);

/* The bytes of a section, or NULL. */
const Elf_Data *elf_file_section_data(const struct elf_file *file, const char *name);

/* The name of a section whose header is then in *header, or "". */
const char *elf_file_section_name(const struct elf_file *file, Elf_Scn *section, GElf_Shdr *header);

bool elf_file_has_dwarf(const struct elf_file *file);

/* Tries the build id, the debug link of `stripped`, which need not be open, the module's `path`
 * and name under each root, and the servers. */
bool debug_search_open(struct debug_search *search, const struct elf_file *stripped,
                       const char *path, struct build_id id, struct elf_file *found);

/* Opens the file that dwz has moved the common parts of `user` into. */
bool debug_search_open_shared(struct debug_search *search, const struct elf_file *user,
                              const char *name, struct build_id id, struct elf_file *found);

void debug_search_end(struct debug_search *search);

#endif
