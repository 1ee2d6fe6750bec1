#include "tools/elf/executable.h"

#include "tools/support/memory.h"
#include "tools/support/path.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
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
bool executable_raises_privileges(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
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

bool executable_is_static(const struct binary *binary)
{
    GElf_Phdr segment;
    for (int i = 0; gelf_getphdr(binary->elf, i, &segment) != NULL; i++)
        if (segment.p_type == PT_INTERP)
            return false;
    return true;
}
