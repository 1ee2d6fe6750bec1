/* The functions of libc that are patched for this folder's hooks.
 *
 * A patch also sees libc's own calls. So one entry serves a family: every exec and spawn ends in
 * execve(), the other waits in wait4(), and thrd_create() in pthread_create().
 */
#include "runtime/loader/entries.h"
#include "runtime/preload/preload.h"

#include <stddef.h>

void libc_entries_list(void)
{
    static const char *const names[] = {"execve", "wait4", "waitid", "pthread_create", "mlockall"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        entries_add((struct entry_request){.name = names[i]});
}
