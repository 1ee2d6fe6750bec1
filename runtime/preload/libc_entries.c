/* The functions of libc that are patched for this folder's hooks.
 *
 * A patch also sees libc's own calls. So one entry serves a family: every exec and spawn of a
 * path ends in execve(), and the other waits in wait4().
 */
#include "runtime/loader/exports.h"
#include "runtime/preload/preload.h"

void libc_entries_list(void)
{
    static const char *const names[] = {"execve", "fexecve",     "wait4",
                                        "waitid", "thrd_create", "mlockall"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        entries_add((struct entry_request){.name = names[i]});
    /* thrd_create() calls it with attributes that are no address. */
    entries_add(
        (struct entry_request){.name = "pthread_create", .ignored_callers = exports_libc()});
}
