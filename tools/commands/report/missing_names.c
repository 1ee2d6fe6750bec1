/* Tells the reader of a report that is mostly offsets what would name them. */
#include "tools/analysis/unnamed.h"
#include "tools/commands/report/sections.h"
#include "tools/support/memory.h"
#include "tools/support/process.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void redirect(void *descriptor)
{
    dup2(*(int *)descriptor, STDOUT_FILENO);
    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
}

/* Runs a command that prints a package's name first. Returns that with `suffix`, or NULL. */
static char *ask_for_package(char **command, const char *suffix)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return NULL;
    pid_t child = process_start(command[0], command, redirect, &ends[1]);
    close(ends[1]);
    char answer[256] = "";
    bool answered = read(ends[0], answer, sizeof answer - 1) > 0;
    close(ends[0]);
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0 || !answered)
        return NULL;
    int length = strcspn(answer, ":, \n");
    return answer[length] == ' ' ? NULL : must_format("%.*s%s", length, answer, suffix);
}

/* dpkg may know a file in /usr/lib by its older name, in /lib. */
static char *debug_package(char *path)
{
    if (strncmp(path, "/usr/", strlen("/usr/")) != 0 && strncmp(path, "/lib", strlen("/lib")) != 0)
        return NULL;
    char *package = ask_for_package((char *[]){"dpkg-query", "-S", path, NULL}, "-dbgsym");
    if (!package && path[1] == 'u')
        package =
            ask_for_package((char *[]){"dpkg-query", "-S", path + strlen("/usr"), NULL}, "-dbgsym");
    if (!package)
        package = ask_for_package((char *[]){"rpm", "-qf", "--qf", "%{NAME}\n", path, NULL},
                                  "-debuginfo");
    return package;
}

static void print_remedy(const struct memgc_trace_module *module)
{
    if (strlen(module->build_id) <= 2) {
        view_field("", "It has no build id. Record a build with -g that is not stripped.");
        return;
    }
    char *package = debug_package((char *)module->path);
    if (package)
        view_field("Package", "%s", package);
    free(package);
    view_field("Debug file", ".build-id/%.2s/%s.debug, under a folder in MEMGC_DEBUG_PATH",
               module->build_id, module->build_id + 2);
}

void missing_names_print(const struct analysis *analysis, enum measure measure)
{
    struct unnamed_module modules[UNNAMED_MAX_MODULES];
    size_t count = unnamed_find(analysis, measure, modules);
    if (count == 0)
        return;
    view_heading("Missing names");
    bool has_build_id = false;
    for (size_t i = 0; i < count; i++) {
        view_field("Module", "%s, with %.0f%% of the total", modules[i].module->path,
                   100 * modules[i].share);
        print_remedy(modules[i].module);
        has_build_id |= modules[i].module->build_id[0] != '\0';
    }
    if (has_build_id)
        view_dim_line("With that, report on this same trace again. MEMGC_DEBUGINFOD=1 fetches it "
                      "from DEBUGINFOD_URLS.");
}
