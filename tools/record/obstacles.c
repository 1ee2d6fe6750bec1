#include "tools/record/obstacles.h"

#include "tools/cli/memory.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

/* As in the kernel. */
enum { SHEBANG_BYTES = 256, MAX_INTERPRETERS = 4 };

#ifdef __x86_64__
enum { OUR_MACHINE = EM_X86_64 };
#else
enum { OUR_MACHINE = EM_AARCH64 };
#endif

static char *search_path(const char *command)
{
    const char *path = getenv("PATH");
    for (path = path ? path : "/bin:/usr/bin"; !strchr(command, '/'); path++) {
        int length = strcspn(path, ":");
        char *candidate = must_format("%.*s%s%s", length, path, length ? "/" : "", command);
        if (access(candidate, X_OK) == 0)
            return candidate;
        free(candidate);
        path += length;
        if (!*path)
            break;
    }
    return must_strdup(command);
}

/* Returns the interpreter of a script as a new string, or NULL. */
static char *interpreter_of(const char *path)
{
    char line[SHEBANG_BYTES] = "";
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    bool is_script = read(descriptor, line, sizeof line - 1) > 2 && strncmp(line, "#!", 2) == 0;
    close(descriptor);
    const char *name = line + 2 + strspn(line + 2, " \t");
    return is_script ? must_format("%.*s", (int)strcspn(name, " \t\n"), name) : NULL;
}

static const char *obstacle_in_elf(Elf *elf)
{
    GElf_Ehdr header;
    GElf_Phdr segment;
    if (!gelf_getehdr(elf, &header))
        return NULL;
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != OUR_MACHINE)
        return "it is built for another architecture than memgc";
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_INTERP)
            return NULL;
    return "it is statically linked, so no library can be preloaded; link it dynamically, or link "
           "libmemgc-record and set MEMGC_TRACE";
}

static const char *obstacle_in(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return NULL;
    if ((status.st_mode & S_ISUID && status.st_uid != getuid()) ||
        (status.st_mode & S_ISGID && status.st_gid != getgid()))
        return "it is setuid or setgid, so the loader ignores LD_PRELOAD; run it as its owner";
    if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        return "it has file capabilities, so the loader ignores LD_PRELOAD; run it as root";

    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(descriptor, ELF_C_READ, NULL);
    const char *obstacle = elf ? obstacle_in_elf(elf) : NULL;
    elf_end(elf);
    close(descriptor);
    return obstacle;
}

char *obstacles_explain(const char *command, bool must_answer)
{
    char *path = search_path(command);
    char *interpreter;
    for (int i = 0; i < MAX_INTERPRETERS && (interpreter = interpreter_of(path)); i++) {
        free(path);
        path = interpreter;
    }
    const char *obstacle = obstacle_in(path);
    if (!obstacle && must_answer)
        obstacle = "it did not start memgc's library; it may have ended first, or have been run "
                   "with another environment or in a sandbox";
    char *reason = obstacle ? must_format("nothing was seen of %s: %s", path, obstacle) : NULL;
    free(path);
    return reason;
}
