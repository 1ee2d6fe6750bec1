#include "tools/languages/installed.h"

#include "tools/support/memory.h"
#include "tools/support/text.h"
#include "tools/symbols/display_name.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define FOLDER "+([!/])"

/* Folders whose bin/, include/ and lib/ many packages share. /usr/local and /opt are not among
 * them, since that is where users install what they have built. */
static const char *const shared_prefixes[] = {
    "?(/usr)",
    "/@(snap/" FOLDER "/" FOLDER "|run/host|opt/rh/" FOLDER "/root)?(/usr)",
    "*/?(.)@(?(ana|mini)conda|miniforge|mambaforge|?(micro)mamba)*([0-9])",
    "*/envs/" FOLDER,
    "*/@(?(.)linuxbrew|homebrew)",
    "*/@(vcpkg_installed|vcpkg/installed)/" FOLDER "?(/debug)",
};

/* Parts of a path below which each package has a folder of its own. */
static const char *const package_stores[] = {
    "/nix/store/",
    "/gnu/store/",
    "/Cellar/",
    "linuxbrew/opt/",
    "/homebrew/opt/",
    "/opt/spack/",
    "/.conan/data/",
    "/.conan2/p/",
    "/vcpkg/buildtrees/",
    "/vcpkg/packages/",
    "cargo/registry/",
    "cargo/git/checkouts/",
    "/.cargo/bin/",
    "/.opam/",
    "/_deps/",
    "/node_modules/",
    "/site-packages/",
    "/dist-packages/",
    "/usr/local/src/conda/",
    "/usr/local/include/",
};

static bool is_shared_prefix(const char *path, size_t length, const char *environment)
{
    char *prefix = must(strndup(path, length));
    bool found = strcmp(prefix, environment) == 0;
    for (size_t i = 0; i < LENGTH_OF(shared_prefixes) && !found; i++)
        found = language_pattern_matches(shared_prefixes[i], prefix);
    free(prefix);
    return found;
}

/* What follows a shared prefix and its bin/, include/ or lib/. NULL if the path has none. */
static const char *below_shared_prefix(const char *path, const char *environment)
{
    static const char *const folders[] = {"/lib/", "/lib64/", "/lib32/",   "/libexec/",
                                          "/bin/", "/sbin/",  "/include/", "/games/"};
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
        for (size_t i = 0; i < LENGTH_OF(folders); i++)
            if (text_starts_with(slash, folders[i]) &&
                is_shared_prefix(path, slash - path, environment))
                return slash + strlen(folders[i]);
    return NULL;
}

/* The part of an installed file's path that belongs to its package. NULL for any other file. */
static const char *packaged_part(const char *path, const char *environment)
{
    const char *part = below_shared_prefix(path, environment);
    for (size_t i = 0; i < LENGTH_OF(package_stores) && !part; i++) {
        const char *store = strstr(path, package_stores[i]);
        part = store ? store + strlen(package_stores[i]) : NULL;
    }
    return part;
}

static size_t word_length(const char *name)
{
    size_t length = 0;
    while (isalpha((unsigned char)name[length]))
        length++;
    return length;
}

/* Whether a folder or the file is named for the program, as in nginx/modules/ or libjq.so. A
 * daemon's name may add a "d". */
static bool is_named_for(const char *part, const char *program)
{
    size_t wanted = word_length(program);
    for (const char *name = part; name; name = strchr(name, '/')) {
        name += *name == '/';
        name += text_starts_with(name, "lib") && !text_starts_with(program, "lib") ? 3 : 0;
        size_t length = word_length(name);
        if (length > 1 && strncmp(name, program, length) == 0 &&
            (length == wanted || (length + 1 == wanted && program[length] == 'd')))
            return true;
    }
    return false;
}

/* Whether the program has a folder to itself, as in /usr/lib/postgresql/, and the module is in it.
 * `part` is the packaged part of `program`. */
static bool shares_folder(const char *module, const char *program, const char *part)
{
    if (language_pattern_matches("+([!/-])-linux-" FOLDER "/*", part)) /* Debian's architecture */
        part = strchr(part, '/') + 1;
    const char *slash = strchr(part, '/');
    return slash && strncmp(module, program, slash + 1 - program) == 0;
}

static bool is_shared_library(const char *module)
{
    return language_pattern_matches("*.@(so?(.*)|node)", basename(module));
}

static enum origin origin_of_module(const char *module, const struct installation *process)
{
    const char *program = process->program;
    const char *program_part = packaged_part(program, process->environment);
    if (!is_shared_library(module))
        return program_part ? ORIGIN_HOST : ORIGIN_USER;
    const char *part = packaged_part(module, process->environment);
    if (!part)
        return program_part ? ORIGIN_PLUG_IN : ORIGIN_USER;
    bool is_private = program_part && (is_named_for(part, basename(program)) ||
                                       shares_folder(module, program, program_part));
    return is_private ? ORIGIN_HOST : ORIGIN_LIBRARY;
}

/* A host's own sources lie among those of its libraries, so there a source's path tells nothing. */
enum origin installed_origin(const struct frame_names *frame, const struct installation *process)
{
    char *module = display_name_path(NULL, frame->module);
    enum origin origin = origin_of_module(module, process);
    free(module);
    bool is_compiled_in = (origin == ORIGIN_USER || origin == ORIGIN_PLUG_IN) &&
                          frame_has_source(frame) &&
                          packaged_part(frame->file, process->environment);
    return is_compiled_in ? ORIGIN_LIBRARY : origin;
}
