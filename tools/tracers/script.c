#include "tools/tracers/script.h"

#include "tools/support/memory.h"
#include "tools/support/message.h"
#include "tools/support/path.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* An installed tree may have been moved, so the folder beside the command comes first. */
static char *find_installed(const char *beside, const char *configured)
{
    char *found = path_beside_command(beside);
    return found != NULL ? found : realpath(configured, NULL);
}

char *script_find_tapset(void)
{
    return find_installed("../share/systemtap/tapset", TAPSETDIR);
}

static char *find_script(const char *name, const char *extension)
{
    if (strchr(name, '/') != NULL)
        return must_strdup(name);

    const char *dot = strrchr(name, '.');
    bool has_extension = dot != NULL && strcmp(dot, extension) == 0;
    char *folder = find_installed("../share/memgc", PKGDATADIR);
    char *path = folder != NULL
                     ? must_format("%s/%s%s", folder, name, has_extension ? "" : extension)
                     : NULL;
    free(folder);
    if (path != NULL && access(path, R_OK) == 0)
        return path;
    free(path);
    if (has_extension && access(name, F_OK) == 0)
        return must_format("./%s", name);
    if (path == NULL)
        cli_fatal("the scripts are not installed in " PKGDATADIR "; give the path of one");
    cli_usage_error("there is no script '%s': the scripts are " SCRIPT_NAMES, name);
}

static char *read_text(const char *path)
{
    FILE *file = fopen(path, "re");
    char *text = NULL;
    size_t capacity = 0;
    ssize_t bytes = file != NULL ? getdelim(&text, &capacity, '\0', file) : -1;
    if (file == NULL || ferror(file))
        cli_fatal("%s: %m", path);
    if (bytes <= 0)
        cli_fatal("%s: the script is empty", path);
    fclose(file);
    return text;
}

/* As in `gc:sample`, `mark("sample")` or `memgc.sample`. */
static bool names_probe(const char *text, const char *name)
{
    for (const char *at = text; (at = strstr(at, name)) != NULL; at++) {
        if (at > text && strchr(":\".", at[-1]) != NULL && at[strlen(name)] != 's')
            return true;
    }
    return false;
}

struct script script_read(const char *name, const char *extension)
{
    struct script script = {.path = find_script(name, extension)};
    script.text = read_text(script.path);
    script.needs_samples = names_probe(script.text, "sample");
    script.needs_deaths = names_probe(script.text, "sample_death");
    return script;
}

void script_free(struct script *script)
{
    free(script->path);
    free(script->text);
}

bool script_is(const struct script *script, const char *file_name)
{
    return strcmp(basename(script->path), file_name) == 0;
}
