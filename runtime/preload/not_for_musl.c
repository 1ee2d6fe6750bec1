/* Keeps this library out of programs that are linked with musl, which inherit LD_PRELOAD like any
 * other, and would fail to start without glibc's symbols.
 *
 * musl's loader takes a library that defines both of these names for a second C library, and
 * silently skips it. glibc's loader does not bind programs to them, since preload.map gives them a
 * version that nobody asks for. A lookup with no version does find them, so both do their job.
 */
#include "runtime/loader/exports.h"

#include <stdio.h>

extern char glibc_stdin[] __asm__("_IO_2_1_stdin_");
EXPORT FILE *stdin = (FILE *)glibc_stdin;

typedef int start_function(void *program_main, int argc, char **argv, void *init, void *fini,
                           void *loader_fini, void *stack_end);

EXPORT start_function start_main __asm__("__libc_start_main");

int start_main(void *program_main, int argc, char **argv, void *init, void *fini, void *loader_fini,
               void *stack_end)
{
    start_function *real = exports_find_next("__libc_start_main").address;
    return real(program_main, argc, argv, init, fini, loader_fini, stack_end);
}
