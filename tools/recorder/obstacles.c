/* Finds out why a program has not loaded memgc's library. */
#include "tools/recorder/job.h"

#include "tools/elf/executable.h"
#include "tools/support/memory.h"

#include <stdlib.h>

char *obstacles_explain(const char *command, bool must_answer)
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

char *obstacles_explain_image(const char *path, bool must_answer)
{
    return executable_is_loader(path) ? NULL : obstacles_explain(path, must_answer);
}
