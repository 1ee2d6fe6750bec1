#include "tools/symbols/python_library.h"

#include <fnmatch.h>
#include <string.h>

#include "tools/support/memory.h"
#include "tools/support/text.h"

#define FROZEN "<frozen "

/* The part of `path` after the last folder that holds packages, or NULL. */
static const char *package_in(const char *path)
{
    static const char *const folders[] = {"site-packages/", "dist-packages/", "lib-dynload/"};
    if (text_starts_with(path, FROZEN))
        return path + strlen(FROZEN);
    const char *package = NULL;
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        for (size_t i = 0; i < LENGTH_OF(folders); i++)
            if (text_starts_with(slash + 1, folders[i]))
                package = slash + 1 + strlen(folders[i]);
        if (text_starts_with(slash, "/lib") &&
            fnmatch("/lib?(64)/python3*([0-9.t])?(zip)/*", slash, FNM_EXTMATCH) == 0)
            package = strchr(strchr(slash + 1, '/') + 1, '/') + 1;
    }
    return package;
}

/* The methods that dataclasses and named tuples compile have the same file as `python -c`. */
static bool is_generated(const struct frame_names *frame)
{
    return strcmp(frame->file, "<string>") == 0 &&
           (text_starts_with(frame->function, "__create_fn__") ||
            strcmp(frame->function, "<lambda>") == 0);
}

/* The few lines that start an installed program would otherwise be the site of all that it does. */
static bool is_launcher(const struct frame_names *frame)
{
    return strcmp(frame->function, "<module>") == 0 &&
           fnmatch("*/bin/+([!/.])?(.+([0-9]))", frame->file, FNM_EXTMATCH) == 0;
}

bool python_library_holds(const struct frame_names *frame)
{
    return package_in(frame->file) || is_generated(frame) || is_launcher(frame);
}

bool python_library_holds_module(const struct frame_names *frame)
{
    return package_in(frame->module) != NULL;
}

char *python_library_hint(const struct frame_names *frame)
{
    const char *package = package_in(frame->module);
    package = package ? package : package_in(frame->file);
    return package ? must_format("%.*s", (int)strcspn(package, "/.>"), package) : NULL;
}
