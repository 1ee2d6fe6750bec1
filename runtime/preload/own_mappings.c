/* The preloaded library maps its own memory by system call. tcmalloc hooks libc's mmap(), and would
 * be entered again while it holds its locks. The linker sends the library's own calls
 * here, and so past the mmap adapter too. */
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void *own_mmap(void *addr, size_t len, int prot, int flags, int fd,
               off_t offset) __asm__("__wrap_mmap");
int own_munmap(void *addr, size_t len) __asm__("__wrap_munmap");

void *own_mmap(void *addr, size_t len, int prot, int flags, int fd, off_t offset)
{
    return (void *)syscall(SYS_mmap, addr, len, (long)prot, (long)flags, (long)fd, offset);
}

int own_munmap(void *addr, size_t len)
{
    return syscall(SYS_munmap, addr, len);
}
