/* Guesses, from a program's first bytes, whether it can load this library. The recorder finds the
 * reason if it cannot. This may run in the child of vfork(), so it neither locks nor allocates. */
#ifndef RUNTIME_PRELOAD_EXEC_PROGRAM_H
#define RUNTIME_PRELOAD_EXEC_PROGRAM_H

#include "channel/exec_notes.h"

enum program_kind {
    PROGRAM_ABSENT,      /* there is no such file that can be run */
    PROGRAM_DOUBTFUL,    /* static, setuid, of another libc or another processor */
    PROGRAM_UNKNOWN,     /* it shows no obstacle, but may have an older glibc */
    PROGRAM_SAME_LOADER, /* as this process, so the library is sure to load */
};

/* `is_searched` says that a name with no slash is looked up in PATH. Sets `path` to the file that
 * decides, which for a script is its interpreter. Changes errno. */
enum program_kind exec_program_examine(const char *name, bool is_searched,
                                       char path[static EXEC_NOTE_PATH_BYTES]);

#endif
