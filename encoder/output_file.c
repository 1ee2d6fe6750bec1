#include "encoder/output_file.h"

#include "trace/locks.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Above the numbers that a program is likely to be given, or to ask for. */
enum { LOWEST_DESCRIPTOR = 512 };

/* A trace holds the command line, which may hold a password. Returns 0 or -errno. */
static int make_private(int descriptor, const struct stat *status)
{
    bool is_shared = S_ISREG(status->st_mode) && status->st_mode & (S_IRWXG | S_IRWXO);
    if (!is_shared || fchmod(descriptor, status->st_mode & S_IRWXU) == 0)
        return 0;
    /* If the file is ours, it is the file system that has no modes, and nothing can be done. */
    int error = -errno;
    return status->st_uid == geteuid() ? 0 : error;
}

/* Returns a descriptor or -errno. */
static int open_locked(const char *path, int flags, struct stat *status)
{
    int access = flags & O_EXCL ? O_RDWR : O_WRONLY;
    int descriptor = open(path, access | O_APPEND | O_CLOEXEC | O_NOCTTY | flags, 0600);
    if (descriptor < 0)
        return -errno;
    int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, LOWEST_DESCRIPTOR);
    if (moved >= 0) {
        close(descriptor);
        descriptor = moved;
    }
    int error = fstat(descriptor, status) == 0 ? 0 : -errno;
    if (!error && !S_ISCHR(status->st_mode) && !trace_lock_claim(descriptor))
        error = -EBUSY;
    if (!error && (flags & (O_CREAT | O_EXCL)) == O_CREAT)
        error = make_private(descriptor, status);
    if (error)
        close(descriptor);
    return error ? error : descriptor;
}

int memgc_file_open(struct output_file *file, const char *path, int flags)
{
    *file = (struct output_file){.descriptor = -1};
    size_t length =
        path[0] != '/' && getcwd(file->path, sizeof file->path) ? strlen(file->path) : 0;
    size_t room = sizeof file->path - length;
    if ((size_t)snprintf(file->path + length, room, "%s%s", length ? "/" : "", path) >= room)
        return -ENAMETOOLONG;

    struct stat status = {0};
    int descriptor = open_locked(path, O_CREAT | flags, &status);
    if (descriptor < 0)
        return descriptor;
    file->descriptor = descriptor;
    file->regular = S_ISREG(status.st_mode);
    file->device = status.st_dev;
    file->inode = status.st_ino;
    return 0;
}

static bool names_a_descriptor(const char *path)
{
    static const char *const prefixes[] = {"/dev/std", "/dev/fd/", "/proc/"};
    for (size_t i = 0; i < sizeof prefixes / sizeof *prefixes; i++)
        if (strncmp(path, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

int memgc_file_open_sibling(struct output_file *file, const struct output_file *first, pid_t pid)
{
    if (!first->regular || names_a_descriptor(first->path))
        return -ESPIPE;
    char path[sizeof first->path + 2 * sizeof ".-2147483648"];
    int length = sprintf(path, "%s.%d", first->path, pid);
    int error;
    for (int image = 2; (error = memgc_file_open(file, path, O_EXCL)) == -EEXIST; image++)
        sprintf(path + length, ".%d", image);
    return error;
}

int memgc_file_empty(struct output_file *file)
{
    file->bytes = 0;
    /* ext4 writes a file out at its close if it has been truncated, even from a size of 0. */
    if (!file->regular || lseek(file->descriptor, 0, SEEK_END) == 0)
        return 0;
    return ftruncate(file->descriptor, 0) == 0 ? 0 : -errno;
}

static bool is_same_file(const struct output_file *file, const struct stat *status)
{
    return status->st_dev == file->device && status->st_ino == file->inode;
}

static bool is_still_open(const struct output_file *file)
{
    struct stat status;
    return fstat(file->descriptor, &status) == 0 && is_same_file(file, &status);
}

static int keep_open(struct output_file *file)
{
    if (is_still_open(file))
        return 0;
    struct stat status = {0};
    int descriptor = file->regular ? open_locked(file->path, O_NONBLOCK, &status) : -EBADF;
    if (descriptor < 0)
        return descriptor;
    if (!is_same_file(file, &status) || (uint64_t)status.st_size != file->bytes) {
        close(descriptor);
        return -ESTALE;
    }
    file->descriptor = descriptor;
    return 0;
}

static int write_all(int descriptor, const char *data, size_t bytes)
{
    while (bytes > 0) {
        ssize_t written = write(descriptor, data, bytes);
        if (written >= 0) {
            data += written;
            bytes -= written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            return -errno;
        }
    }
    return 0;
}

/* A closed pipe and a limit on file size each send the thread a fatal signal. */
int memgc_file_write(int descriptor, const void *data, size_t bytes)
{
    sigset_t signals, mask, pending;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    sigaddset(&signals, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &signals, &mask);
    sigpending(&pending);

    int error = write_all(descriptor, data, bytes);
    int raised = error == -EPIPE ? SIGPIPE : error == -EFBIG ? SIGXFSZ : 0;
    if (raised && !sigismember(&pending, raised)) {
        sigemptyset(&signals);
        sigaddset(&signals, raised);
        sigtimedwait(&signals, NULL, &(struct timespec){0});
    }
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return error;
}

int memgc_file_append(void *context, const void *packet, size_t bytes)
{
    struct output_file *file = context;
    int error = keep_open(file);
    if (error)
        return error;
    error = memgc_file_write(file->descriptor, packet, bytes);
    if (!error)
        file->bytes += bytes;
    else if (file->regular && ftruncate(file->descriptor, file->bytes) != 0)
        return -errno;
    return error;
}

int memgc_file_close(struct output_file *file)
{
    int error = is_still_open(file) && close(file->descriptor) != 0 ? -errno : 0;
    file->descriptor = -1;
    return error;
}

void memgc_file_answer(struct output_file *file, int64_t request)
{
    if (keep_open(file) == 0)
        trace_lock_answer(file->descriptor, request);
}
