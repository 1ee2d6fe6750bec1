#include "tools/attach/preload.h"

#include "tools/elf/executable.h"
#include "tools/support/memory.h"
#include "tools/support/message.h"
#include "tools/support/path.h"

#include <libgen.h>
#include <stdlib.h>

char *preload_find(void)
{
    return path_find_own_file("../runtime/adapters/" LT_OBJDIR, PRELOAD_NAME);
}

static void prepend(const char *variable, const char *item)
{
    const char *rest = getenv(variable);
    char *value = rest && *rest ? must_format("%s:%s", item, rest) : must_strdup(item);
    if (setenv(variable, value, true) != 0)
        cli_fatal("cannot set %s: %m", variable);
    free(value);
}

bool preload_enable(const char *command)
{
    char *program = executable_find(command);
    enum obstacle obstacle = executable_obstacle(program);
    free(program);
    if (obstacle == OBSTACLE_OLD_LIBC)
        return false;

    char *preload = preload_find();
    if (!preload)
        cli_fatal("cannot find %s: it belongs in %s", PRELOAD_NAME, PKGLIBDIR);
    if (strchr(preload, ':'))
        cli_fatal("cannot preload %s: the loader takes no path that has a colon", preload);
    if (strchr(preload, ' ')) {
        /* LD_PRELOAD is split at spaces, and the search path is not. */
        prepend("LD_PRELOAD", PRELOAD_NAME);
        prepend("LD_LIBRARY_PATH", dirname(preload));
    } else {
        prepend("LD_PRELOAD", preload);
    }
    free(preload);
    /* AddressSanitizer would refuse to run behind another library. */
    prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
    return true;
}

char *preload_explain_absence(const char *command, bool must_answer)
{
    char *path = executable_find(command), *reason = NULL;
    enum obstacle obstacle = executable_obstacle(path);
    if (obstacle != OBSTACLE_NONE)
        reason = must_format("nothing was seen of %s: it %s; %s", path, obstacle_problem(obstacle),
                             obstacle_cure(obstacle));
    else if (must_answer)
        reason =
            must_format("nothing was seen of %s: it did not start memgc's library; it may have "
                        "ended first, or have been run with another environment or in a sandbox",
                        path);
    free(path);
    return reason;
}
