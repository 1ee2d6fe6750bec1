/* Python. Its library is the standard one and the installed packages, with the interpreter and
 * their extension modules. */
#include "tools/languages/language.h"

#include "tools/support/memory.h"
#include "tools/support/text.h"

#include <stdio.h>
#include <string.h>

#define FROZEN "<frozen "

/* The standard library's modules that are written in Python, each between two spaces. */
static const char standard_modules[] =
    " __future__ _ast_unparse _collections_abc _colorize _compat_pickle _compression _markupbase"
    " _opcode_metadata _py_abc _py_warnings _pydatetime _pydecimal _pyio _pylong _pyrepl"
    " _sitebuiltins _strptime _threading_local _weakrefset abc annotationlib argparse ast asyncio"
    " base64 bdb bisect bz2 cProfile calendar cmd code codecs codeop collections colorsys"
    " compileall compression concurrent configparser contextlib contextvars copy copyreg csv"
    " ctypes curses dataclasses datetime dbm decimal difflib dis doctest email encodings enum"
    " filecmp fileinput fnmatch fractions ftplib functools genericpath getopt getpass gettext glob"
    " graphlib gzip hashlib heapq hmac html http imaplib importlib inspect io ipaddress json"
    " keyword linecache locale logging lzma mailbox mimetypes modulefinder multiprocessing netrc"
    " ntpath nturl2path numbers opcode operator optparse os pathlib pdb pickle pickletools pkgutil"
    " platform plistlib poplib posixpath pprint profile profiling pstats pty py_compile pyclbr"
    " pydoc pydoc_data queue quopri random re reprlib rlcompleter runpy sched secrets selectors"
    " shelve shlex shutil signal site smtplib socket socketserver sqlite3 sre_compile"
    " sre_constants sre_parse ssl stat statistics string stringprep struct subprocess symtable"
    " sysconfig tarfile tempfile textwrap threading timeit tkinter token tokenize tomllib trace"
    " traceback tracemalloc tty types typing unittest urllib uuid venv warnings wave weakref"
    " webbrowser wsgiref xml xmlrpc zipapp zipfile zipimport zoneinfo"
    " ";

/* PyInstaller gives a file the path by which it is imported, such as "json/decoder.py". So only its
 * name shows that it is the standard library's, or PyInstaller's own. */
static bool is_bundled_library(const char *path)
{
    char name[32];
    size_t length = strcspn(path, "/.");
    if (length == 0 || length + sizeof "  " > sizeof name ||
        !language_pattern_matches("*.py", path))
        return false;
    snprintf(name, sizeof name, " %.*s ", (int)length, path);
    return strstr(standard_modules, name) ||
           language_pattern_matches("@(pyimod0|pyiboot0|pyi_rth_|_pyi_rth_|PyInstaller/)*", path);
}

/* The part of `path` after the last folder that holds packages, or NULL. */
static const char *package_in(const char *path)
{
    static const char *const folders[] = {"site-packages/", "dist-packages/", "lib-dynload/"};
    if (text_starts_with(path, FROZEN))
        return path + strlen(FROZEN);
    const char *package = is_bundled_library(path) ? path : NULL;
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
