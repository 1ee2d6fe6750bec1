/* A program that cannot load this library says nothing to the recorder, and may be gone before that
 * has seen it. So a process that is about to run such a program leaves its path in the channel.
 *
 * This only guesses, from the file's first bytes; the recorder finds the reason. It may run in
 * the child of vfork(), so it takes no lock and writes to nothing but the channel.
 */
#include "runtime/loader/exports.h"
#include "runtime/preload/exec_environment.h"
#include "runtime/producer/process_state.h"

#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { HEAD_BYTES = 1024 };

/* Whether an ELF file lacks a loader, or names one that is not glibc's. */
static bool may_refuse_preload(long file)
{
    union {
        Elf64_Ehdr elf;
        char bytes[HEAD_BYTES];
    } head = {0};
    syscall(SYS_read, file, head.bytes, HEAD_BYTES - 1L);
    if (memcmp(head.elf.e_ident, ELFMAG, SELFMAG) != 0)
        return false;
    if (head.elf.e_ident[EI_CLASS] != ELFCLASS64 || head.elf.e_phoff >= HEAD_BYTES)
        return true;
    Elf64_Phdr segment;
    size_t at = head.elf.e_phoff;
    for (unsigned i = 0; i < head.elf.e_phnum && at + sizeof segment <= HEAD_BYTES; i++) {
        memcpy(&segment, head.bytes + at, sizeof segment);
        at += sizeof segment;
        if (segment.p_type == PT_INTERP)
            return segment.p_offset < HEAD_BYTES &&
                   !strstr(head.bytes + segment.p_offset, "/ld-linux");
    }
    return true;
}

static void note_path(long file)
{
    char link[48], *path = memgc_process.channel->suspect_program;
    snprintf(link, sizeof link, "/proc/self/fd/%ld", file);
    long length = syscall(SYS_readlinkat, AT_FDCWD, link, path, CHANNEL_PATH_BYTES - 1L);
    path[length > 0 ? length : 0] = '\0';
}

/* `searched` says that a name without a slash is looked up in PATH. Those are not examined. */
__attribute__((noinline)) static void examine(const char *path, bool searched)
{
    if (!process_is_sending() || (searched && !strchr(path, '/')))
        return;
    KEEP_ERRNO;
    struct stat status;
    bool runs = stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_mode & 0111;
    long file = runs ? syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC) : -1;
    if (file >= 0) {
        if (status.st_mode & (S_ISUID | S_ISGID) || may_refuse_preload(file))
            note_path(file);
        syscall(SYS_close, file);
    }
}

EXPORT int execve(const char *path, char *const argv[], char *const envp[])
{
    examine(path, false);
    return REAL(execve)(path, argv, EXEC_ENVIRONMENT(envp));
}

EXPORT int execv(const char *path, char *const argv[])
{
    examine(path, false);
    char *const *envp = EXEC_ENVIRONMENT(environ);
    return envp == environ ? REAL(execv)(path, argv) : REAL(execve)(path, argv, envp);
}

EXPORT int execvp(const char *file, char *const argv[])
{
    examine(file, true);
    char *const *envp = EXEC_ENVIRONMENT(environ);
    return envp == environ ? REAL(execvp)(file, argv) : execvpe(file, argv, envp);
}

EXPORT int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *file_actions,
                       const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    examine(path, false);
    return REAL(posix_spawn)(pid, path, file_actions, attrp, argv, EXEC_ENVIRONMENT(envp));
}

EXPORT int posix_spawnp(pid_t *pid, const char *file,
                        const posix_spawn_file_actions_t *file_actions,
                        const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    examine(file, true);
    return REAL(posix_spawnp)(pid, file, file_actions, attrp, argv, EXEC_ENVIRONMENT(envp));
}
