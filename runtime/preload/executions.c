/* A program that cannot load this library says nothing to the recorder, and may be gone before that
 * has seen it. So a process that is about to run such a program leaves its path in the channel.
 *
 * This only picks suspects, by the file's first bytes; the recorder finds the reason. It may run in
 * the child of vfork(), so it takes no lock and writes to nothing but the channel.
 */
#include "runtime/loader/exports.h"
#include "runtime/preload/inheritance.h"
#include "runtime/producer/process.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

enum { HEAD_BYTES = 1024 };

/* Whether an ELF file lacks a loader, or names one that is not glibc's. */
static bool is_suspect(long file)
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

/* `searched` says that a name without a slash is looked up in PATH. Those are left to chance. */
__attribute__((noinline)) static void examine(const char *path, bool searched)
{
    if (!process_is_sending() || (searched && !strchr(path, '/')))
        return;
    int saved_errno = errno;
    struct stat status;
    bool runs = stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_mode & 0111;
    long file = runs ? syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC) : -1;
    if (file >= 0) {
        if (status.st_mode & (S_ISUID | S_ISGID) || is_suspect(file))
            note_path(file);
        syscall(SYS_close, file);
    }
    errno = saved_errno;
}

static struct {
    __typeof__(execve) *execve;
    __typeof__(execv) *execv;
    __typeof__(execvp) *execvp;
    __typeof__(posix_spawn) *posix_spawn;
    __typeof__(posix_spawnp) *posix_spawnp;
} real;

__attribute__((constructor)) static void find_real_functions(void)
{
    real.execve = exports_find_next("execve").address;
    real.execv = exports_find_next("execv").address;
    real.execvp = exports_find_next("execvp").address;
    real.posix_spawn = exports_find_next("posix_spawn").address;
    real.posix_spawnp = exports_find_next("posix_spawnp").address;
}

static void prepare(const char *path, bool searched)
{
    if (!real.posix_spawnp) /* another library's constructor may be here before ours */
        find_real_functions();
    examine(path, searched);
}

EXPORT int execve(const char *path, char *const argv[], char *const envp[])
{
    prepare(path, false);
    return real.execve(path, argv, INHERITANCE(envp));
}

EXPORT int execv(const char *path, char *const argv[])
{
    prepare(path, false);
    char *const *envp = INHERITANCE(environ);
    return envp == environ ? real.execv(path, argv) : real.execve(path, argv, envp);
}

EXPORT int execvp(const char *file, char *const argv[])
{
    prepare(file, true);
    char *const *envp = INHERITANCE(environ);
    return envp == environ ? real.execvp(file, argv) : execvpe(file, argv, envp);
}

EXPORT int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *file_actions,
                       const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    prepare(path, false);
    return real.posix_spawn(pid, path, file_actions, attrp, argv, INHERITANCE(envp));
}

EXPORT int posix_spawnp(pid_t *pid, const char *file,
                        const posix_spawn_file_actions_t *file_actions,
                        const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    prepare(file, true);
    return real.posix_spawnp(pid, file, file_actions, attrp, argv, INHERITANCE(envp));
}
