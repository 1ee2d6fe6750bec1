/* Finds out why a program has not loaded memgc's library. */
#include "tools/recorder/job.h"

#include "tools/elf/executable.h"
#include "tools/support/memory.h"

#include <stdlib.h>

static const char *obstacle_in(const char *path)
{
    if (executable_raises_privileges(path))
        return "it is setuid, setgid or has capabilities, so the loader ignores LD_PRELOAD; record "
               "a plain copy of it, or record as its owner";
    struct binary binary;
    if (binary_open(&binary, path) != NULL)
        return NULL;
    const char *obstacle = NULL;
    if (executable_is_foreign(&binary))
        obstacle = "it is built for another kind of processor than memgc";
    else if (executable_is_static(&binary))
        obstacle = "it is statically linked, so no library can be preloaded; link it dynamically, "
                   "or link libmemgc-record and set MEMGC_TRACE";
    binary_close(&binary);
    return obstacle;
}

char *obstacles_explain(const char *command, bool must_answer)
{
    char *path = executable_find(command);
    const char *obstacle = obstacle_in(path);
    if (!obstacle && must_answer)
        obstacle = "it did not start memgc's library; it may have ended first, or have been run "
                   "with another environment or in a sandbox";
    char *reason = obstacle ? must_format("nothing was seen of %s: %s", path, obstacle) : NULL;
    free(path);
    return reason;
}
