/* How the program comes to load memgc's library and to find the recorder. */
#include "tools/recorder/job.h"

#include "tools/elf/executable.h"
#include "tools/support/memory.h"
#include "tools/support/message.h"

#include <libgen.h>
#include <stdlib.h>

/* The way from one absolute directory to another, as a new string. */
static char *relative_path(const char *from, const char *to)
{
    size_t common = 0;
    for (size_t i = 0; from[i] && from[i] == to[i]; i++)
        if (from[i] == '/')
            common = i + 1;
    char *path = must_strdup(to + common);
    for (const char *at = from + common; *at; at++)
        if (*at != '/' && (at[1] == '/' || !at[1])) {
            char *longer = must_format("../%s", path);
            free(path);
            path = longer;
        }
    return path;
}

char *record_find_preload(void)
{
    char *command = realpath("/proc/self/exe", NULL);
    const char *here = command ? dirname(command) : BINDIR;
    char *moved = relative_path(BINDIR, PKGLIBDIR);
    const char *const directories[][2] = {
        {here, "../runtime/adapters/" LT_OBJDIR},
        {here, moved},
        {PKGLIBDIR, "."},
    };
    char *found = NULL;
    for (size_t i = 0; i < LENGTH_OF(directories) && !found; i++) {
        char *path = must_format("%s/%s/" PRELOAD_NAME, directories[i][0], directories[i][1]);
        found = realpath(path, NULL);
        free(path);
    }
    free(moved);
    free(command);
    return found;
}

static void prepend(const char *variable, const char *item)
{
    const char *rest = getenv(variable);
    char *value = rest && *rest ? must_format("%s:%s", item, rest) : must_strdup(item);
    if (setenv(variable, value, true) != 0)
        cli_fatal("cannot set %s: %m", variable);
    free(value);
}

bool record_set_preload(const char *command)
{
    char *program = executable_find(command);
    enum obstacle obstacle = executable_obstacle(program);
    free(program);
    if (obstacle == OBSTACLE_OLD_LIBC)
        return false;

    char *preload = record_find_preload();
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

void record_set_environment(const struct invitation *invitation, const struct job *job)
{
    if (!record_set_preload(job->command[0]))
        return;
    if (job->ignores_python && setenv("MEMGC_PYTHON", "0", true) != 0)
        cli_fatal("cannot set MEMGC_PYTHON: %m");

    char text[sizeof *invitation + 1] = "";
    memcpy(text, invitation, sizeof *invitation);
    if (setenv(HANDSHAKE_VARIABLE, text, true) != 0)
        cli_fatal("cannot set %s: %m", HANDSHAKE_VARIABLE);
}
