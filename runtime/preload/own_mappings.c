/* The preloaded library maps its own memory by system call. tcmalloc hooks libc's mmap(), and would
 * be entered again while it holds its locks. These definitions are hidden from the program. */
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

__attribute__((visibility("hidden"))) void *mmap(void *addr, size_t len, int prot, int flags,
                                                 int fd, off_t offset)
{
    return (void *)syscall(SYS_mmap, addr, len, (long)prot, (long)flags, (long)fd, offset);
}

__attribute__((visibility("hidden"))) int munmap(void *addr, size_t len)
{
    return syscall(SYS_munmap, addr, len);
}
