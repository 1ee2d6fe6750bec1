#include "tools/elf/executable.h"

#include "tools/elf/heap_signs.h"
#include "tools/support/memory.h"
#include "tools/support/path.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#ifdef __x86_64__
enum { OUR_MACHINE = EM_X86_64 };
#else
enum { OUR_MACHINE = EM_AARCH64 };
#endif

static char *find_program(const char *name)
{
    char *found = strchr(name, '/') == NULL ? path_find_command("", name) : NULL;
    return found != NULL ? found : must_strdup(name);
}

char *executable_find(const char *name)
{
    char *path = find_program(name);
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    if (file == NULL)
        return path;

    char first[256], second[256];
    int words = fscanf(file, "#!%255s%*[ \t]%255s", first, second);
    fclose(file);
    if (words < 1)
        return path;
    free(path);
    return find_program(words == 2 && strcmp(basename(first), "env") == 0 ? second : first);
}

/* Takes a path and not an open binary, since a setuid file may be unreadable. */
static bool raises_privileges(const char *path)
{
    struct stat status;
    struct statvfs file_system;
    if (stat(path, &status) != 0 || prctl(PR_GET_NO_NEW_PRIVS, 0L, 0L, 0L, 0L) == 1 ||
        (statvfs(path, &file_system) == 0 && (file_system.f_flag & ST_NOSUID) != 0))
        return false;
    return ((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) ||
           ((status.st_mode & S_ISGID) != 0 && status.st_gid != getgid()) ||
           (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

bool executable_is_foreign(const struct binary *binary)
{
    return binary->header.e_machine != OUR_MACHINE ||
           binary->header.e_ident[EI_CLASS] != ELFCLASS64;
}

/* The path of the program's loader, which lasts as long as `binary`; or NULL. */
static const char *loader_of(const struct binary *binary)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(binary->elf, i, &segment) != NULL; i++) {
        if (segment.p_type != PT_INTERP)
            continue;
        const Elf_Data *data =
            elf_getdata_rawchunk(binary->elf, segment.p_offset, segment.p_filesz, ELF_T_BYTE);
        return data && data->d_buf && memchr(data->d_buf, '\0', data->d_size) ? data->d_buf : "";
    }
    return NULL;
}

/* Every loader of glibc's has this symbol. A static program that is position-independent does not.
 */
static bool is_glibc_loader(const struct binary *binary)
{
    return binary_names(binary, ".dynstr", "_rtld_global_ro") && !loader_of(binary);
}

static enum obstacle obstacle_of_loader(const char *path)
{
    if (strncmp(basename(path), "ld-musl-", strlen("ld-musl-")) == 0)
        return OBSTACLE_MUSL;
    struct binary loader;
    if (binary_open(&loader, path) != NULL)
        return OBSTACLE_NONE;
    enum obstacle obstacle = OBSTACLE_NONE;
    if (binary_names(&loader, ".dynstr", "_dl_debug_addr") && !is_glibc_loader(&loader))
        obstacle = OBSTACLE_MUSL;
    else if (!is_glibc_loader(&loader))
        obstacle = OBSTACLE_STATIC;
    else if (!binary_names(&loader, ".dynstr", "GLIBC_2.35"))
        obstacle = OBSTACLE_OLD_LIBC;
    binary_close(&loader);
    return obstacle;
}

enum obstacle executable_obstacle(const char *path)
{
    if (raises_privileges(path))
        return OBSTACLE_PRIVILEGES;
    struct binary binary;
    if (binary_open(&binary, path) != NULL)
        return OBSTACLE_NONE;
    /* A file that names no loader is static, or is itself a loader. */
    const char *loader = loader_of(&binary);
    enum obstacle obstacle = executable_is_foreign(&binary)
                                 ? OBSTACLE_PROCESSOR
                                 : obstacle_of_loader(loader ? loader : path);
    if (obstacle == OBSTACLE_STATIC &&
        (heap_signs_find(&binary, false) & heap_set_of(go_language.unseen_heaps)))
        obstacle = OBSTACLE_GO;
    binary_close(&binary);
    return obstacle;
}

bool executable_is_loader(const char *path)
{
    return binary_passes(path, is_glibc_loader);
}

static const struct {
    const char *problem, *cure;
} phrases[] = {
    [OBSTACLE_PRIVILEGES] = {"gains privileges, by setuid, setgid or capabilities, so the loader "
                             "ignores LD_PRELOAD",
                             "record a plain copy of it, or record as its owner"},
    [OBSTACLE_PROCESSOR] = {"is built for another kind of processor than memgc",
                            "use a 64-bit build for this machine"},
    [OBSTACLE_STATIC] = {"is statically linked, so no library can be preloaded",
                         "link it dynamically, or link libmemgc-record and set MEMGC_TRACE"},
    [OBSTACLE_GO] = {"is a statically linked Go program, and memgc cannot see into Go's heap",
                     NULL},
    [OBSTACLE_MUSL] = {"is linked with musl, and memgc's library needs glibc",
                       "build it against glibc"},
    [OBSTACLE_OLD_LIBC] = {"has a loader of its own from before glibc 2.35, which memgc's library "
                           "needs",
                           "run it on a newer glibc"},
};

const char *obstacle_problem(enum obstacle obstacle)
{
    return phrases[obstacle].problem;
}

const char *obstacle_cure(enum obstacle obstacle)
{
    return obstacle == OBSTACLE_GO ? go_language.unseen_heaps->advice : phrases[obstacle].cure;
}
