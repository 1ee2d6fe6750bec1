#include "runtime/preload/exec_program.h"

#include "runtime/loader/headers.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { HEAD_BYTES = 1024, MOST_INTERPRETERS = 4 };

/* The start of a file, which always ends with a NUL. */
union head {
    Elf64_Ehdr elf;
    char bytes[HEAD_BYTES];
};

static enum program_kind kind_of_loader(const char *loader)
{
    const struct link_map *ours = loader_map_of(AT_BASE);
    if (ours && strcmp(loader, ours->l_name) == 0)
        return PROGRAM_SAME_LOADER;
    return strstr(loader, "/ld-linux") ? PROGRAM_UNKNOWN : PROGRAM_DOUBTFUL;
}

static enum program_kind kind_of_head(const union head *head)
{
    if (memcmp(head->elf.e_ident, ELFMAG, SELFMAG) != 0)
        return PROGRAM_UNKNOWN;
    if (head->elf.e_ident[EI_CLASS] != ELFCLASS64 || head->elf.e_phoff >= HEAD_BYTES)
        return PROGRAM_DOUBTFUL;
    Elf64_Phdr segment;
    size_t at = head->elf.e_phoff;
    for (unsigned i = 0; i < head->elf.e_phnum && at + sizeof segment <= HEAD_BYTES; i++) {
        memcpy(&segment, head->bytes + at, sizeof segment);
        at += sizeof segment;
        if (segment.p_type == PT_INTERP)
            return segment.p_offset < HEAD_BYTES && segment.p_filesz < HEAD_BYTES - segment.p_offset
                       ? kind_of_loader(head->bytes + segment.p_offset)
                       : PROGRAM_UNKNOWN;
    }
    return PROGRAM_DOUBTFUL;
}

static void set_path(char *path, const char *text, size_t length)
{
    *(char *)mempcpy(path, text, MIN(length, EXEC_NOTE_PATH_BYTES - 1)) = '\0';
}

static bool can_run(const char *path, struct stat *status)
{
    return stat(path, status) == 0 && S_ISREG(status->st_mode) && status->st_mode & 0111;
}

static bool search_path(const char *name, char *path)
{
    const char *folder = getenv("PATH") ?: "/bin:/usr/bin";
    for (;; folder++) {
        size_t length = strcspn(folder, ":");
        if (length + strlen(name) + sizeof "/" <= EXEC_NOTE_PATH_BYTES) {
            strcpy(stpcpy(mempcpy(path, folder, length), length > 0 ? "/" : ""), name);
            if (can_run(path, &(struct stat){0}))
                return true;
        }
        folder += length;
        if (*folder == '\0')
            return false;
    }
}

/* Also makes the path absolute, since the recorder is in another folder. */
static void read_head(char *path, union head *head)
{
    memset(head, 0, sizeof *head);
    long file = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    syscall(SYS_read, file, head->bytes, HEAD_BYTES - 1L);
    char link[48];
    snprintf(link, sizeof link, "/proc/self/fd/%ld", file);
    long length = syscall(SYS_readlinkat, AT_FDCWD, link, path, EXEC_NOTE_PATH_BYTES - 1L);
    if (length > 0)
        path[length] = '\0';
    syscall(SYS_close, file);
}

enum program_kind exec_program_examine(const char *name, bool is_searched,
                                       char path[static EXEC_NOTE_PATH_BYTES])
{
    if (!is_searched || strchr(name, '/') || !search_path(name, path))
        set_path(path, name, strlen(name));
    if (strlen(name) >= EXEC_NOTE_PATH_BYTES)
        return PROGRAM_UNKNOWN;
    for (int depth = 0; depth <= MOST_INTERPRETERS; depth++) {
        struct stat status;
        if (!can_run(path, &status))
            return PROGRAM_ABSENT;
        union head head;
        read_head(path, &head);
        if (strncmp(head.bytes, "#!", 2) != 0)
            return status.st_mode & (S_ISUID | S_ISGID) ? PROGRAM_DOUBTFUL : kind_of_head(&head);
        const char *interpreter = head.bytes + 2 + strspn(head.bytes + 2, " \t");
        set_path(path, interpreter, strcspn(interpreter, " \t\n"));
    }
    return PROGRAM_ABSENT;
}
