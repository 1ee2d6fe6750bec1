/* The loader ends a program if a preloaded library needs a version of a symbol that its glibc
 * lacks. So the linker sends here each call of a function that is newer than 2.17, or has moved
 * since. These reach it by a weak reference with no version, and do without it where it is missing.
 *
 * A call of another such function needs a wrapper here, and its --wrap in the adapters' local.mk.
 */
#include "runtime/preload/old_glibc.h"

#include "runtime/loader/exports.h"
#include "runtime/loader/headers.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Declares glibc_NAME, whose address is NULL if glibc lacks NAME. */
#define IF_PRESENT(name)                                        \
    extern __typeof__(name) glibc_##name __attribute__((weak)); \
    __asm__(".symver glibc_" #name ", " #name "@")

/* Declares wrap_NAME, which gets this library's calls of NAME. */
#define WRAP(name) __typeof__(name) wrap_##name __asm__("__wrap_" #name)

IF_PRESENT(_dl_find_object);
IF_PRESENT(_r_debug);
IF_PRESENT(__libc_single_threaded);
IF_PRESENT(pthread_getspecific);
IF_PRESENT(pthread_key_create);
IF_PRESENT(pthread_mutex_trylock);
IF_PRESENT(pthread_setspecific);
IF_PRESENT(strtol);
IF_PRESENT(strtoull);

WRAP(_dl_find_object);
WRAP(fstat);
WRAP(getdents64);
WRAP(gettid);
WRAP(pthread_getspecific);
WRAP(pthread_key_create);
WRAP(pthread_mutex_trylock);
WRAP(pthread_setspecific);
WRAP(pthread_sigmask);
WRAP(stat);

/* The headers of 2.38 and later give these two new names. */
__typeof__(strtol) wrap_strtol __asm__("__wrap___isoc23_strtol");
__typeof__(strtoull) wrap_strtoull __asm__("__wrap___isoc23_strtoull");

bool glibc_is_too_old(void)
{
    return !glibc__dl_find_object;
}

bool glibc_is_single_threaded(void)
{
    return &glibc___libc_single_threaded && glibc___libc_single_threaded;
}

/* Threads were a library of their own, and code tests a weak reference to learn if that is loaded.
 */
__attribute__((constructor(101))) static void withdraw_absent_functions(void)
{
    static const char *const names[] = {"pthread_create", "thrd_create"};
    for (size_t i = 0; glibc_is_too_old() && i < sizeof names / sizeof *names; i++)
        if (!exports_find_next(names[i]).address)
            exports_withdraw(names + i, 1);
}

struct module_search {
    uintptr_t address;
    struct dl_find_object *found;
};

static int describe_if_holds(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)size;
    const struct module_search *search = context;
    struct address_range range = {UINTPTR_MAX, 0};
    uintptr_t eh_frame = 0, dynamic = 0;
    for (const Elf64_Phdr *segment = module->dlpi_phdr;
         segment < module->dlpi_phdr + module->dlpi_phnum; segment++) {
        uintptr_t start = module->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD)
            range = (struct address_range){MIN(range.start, start - segment->p_offset),
                                           MAX(range.end, start + segment->p_memsz)};
        else if (segment->p_type == PT_GNU_EH_FRAME)
            eh_frame = start;
        else if (segment->p_type == PT_DYNAMIC)
            dynamic = start;
    }
    if (!range_covers(&range, search->address, search->address + 1))
        return false;
    struct link_map *map = glibc__r_debug.r_map;
    while (map && (uintptr_t)map->l_ld != dynamic)
        map = map->l_next;
    *search->found = (struct dl_find_object){.dlfo_map_start = (void *)range.start,
                                             .dlfo_map_end = (void *)range.end,
                                             .dlfo_link_map = map,
                                             .dlfo_eh_frame = (void *)eh_frame};
    return map != NULL;
}

/* The stand-in takes the loader's lock, which is why nothing is sampled with it. */
int wrap__dl_find_object(void *address, struct dl_find_object *found)
{
    if (glibc__dl_find_object)
        return glibc__dl_find_object(address, found);
    struct module_search search = {(uintptr_t)address, found};
    return dl_iterate_phdr(describe_if_holds, &search) ? 0 : -1;
}

/* A program without the library of threads has one thread. */

int wrap_pthread_key_create(pthread_key_t *key, void (*destructor)(void *))
{
    return glibc_pthread_key_create ? glibc_pthread_key_create(key, destructor) : EAGAIN;
}

int wrap_pthread_mutex_trylock(pthread_mutex_t *mutex)
{
    return glibc_pthread_mutex_trylock ? glibc_pthread_mutex_trylock(mutex) : 0;
}

void *wrap_pthread_getspecific(pthread_key_t key)
{
    return glibc_pthread_getspecific ? glibc_pthread_getspecific(key) : NULL;
}

int wrap_pthread_setspecific(pthread_key_t key, const void *value)
{
    return glibc_pthread_setspecific ? glibc_pthread_setspecific(key, value) : EINVAL;
}

/* The rest need nothing new. */

int wrap_pthread_sigmask(int how, const sigset_t *set, sigset_t *before)
{
    return sigprocmask(how, set, before) == 0 ? 0 : errno;
}

ssize_t wrap_getdents64(int folder, void *entries, size_t bytes)
{
    return syscall(SYS_getdents64, (long)folder, entries, bytes);
}

pid_t wrap_gettid(void)
{
    return (pid_t)syscall(SYS_gettid);
}

int wrap_stat(const char *path, struct stat *status)
{
    return (int)syscall(SYS_newfstatat, (long)AT_FDCWD, path, status, 0L);
}

int wrap_fstat(int descriptor, struct stat *status)
{
    return (int)syscall(SYS_newfstatat, (long)descriptor, "", status, (long)AT_EMPTY_PATH);
}

long wrap_strtol(const char *text, char **end, int base)
{
    return glibc_strtol(text, end, base);
}

unsigned long long wrap_strtoull(const char *text, char **end, int base)
{
    return glibc_strtoull(text, end, base);
}
