/* Python. Its library is the standard one and the installed packages, with the interpreter and
 * their extension modules. */
#include "tools/languages/language.h"

#include "tools/support/memory.h"
#include "tools/support/text.h"

#include <string.h>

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
            language_pattern_matches("/lib?(64)/python3*([0-9.t])?(zip)/*", slash))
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
           language_pattern_matches("*/bin/+([!/.])?(.+([0-9]))", frame->file);
}

static bool is_library_source(const struct frame_names *frame)
{
    return package_in(frame->file) || is_generated(frame) || is_launcher(frame);
}

static bool is_extension_module(const struct frame_names *frame)
{
    return package_in(frame->module) != NULL;
}

/* The package's name, such as "numpy". The interpreter itself gets none. */
static char *package_name(const struct frame_names *frame)
{
    const char *package = package_in(frame->module);
    package = package ? package : package_in(frame->file);
    return package ? must_format("%.*s", (int)strcspn(package, "/.>"), package) : NULL;
}

const struct language python_language = {
    .name = "Python",
    .sources = "*.py",
    .is_collected = true,
    .source_library.holds = is_library_source,
    .native_library.modules = "@(python?([23]*([0-9.dmt]))|libpython[23]*)",
    .native_library.holds = is_extension_module,
    .hint = package_name,
    .hints_unnamed_frames = true,
    .package = package_name,
    .collector_symbol = "PyGC_Collect",
};
