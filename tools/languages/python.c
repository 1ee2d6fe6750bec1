/* Python. Its library is the standard one and the installed packages, with the interpreter and
 * their extension modules. */
#include "tools/languages/language.h"

#include "tools/support/memory.h"
#include "tools/support/text.h"

#include <stdio.h>
#include <string.h>

#define FROZEN "<frozen "

/* What the standard library has written in Python, each name between two spaces. */
static const char standard_modules[] =
    " __future__ _ast_unparse _collections_abc _colorize _compat_pickle _compression _markupbase"
    " _opcode_metadata _py_abc _py_warnings _pydatetime _pydecimal _pyio _pylong _sitebuiltins"
    " _strptime _threading_local _weakrefset abc annotationlib argparse ast base64 bdb bisect bz2"
    " cProfile calendar cmd code codecs codeop colorsys compileall configparser contextlib"
    " contextvars copy copyreg csv dataclasses datetime decimal difflib dis doctest enum filecmp"
    " fileinput fnmatch fractions ftplib functools genericpath getopt getpass gettext glob"
    " graphlib gzip hashlib heapq hmac imaplib inspect io ipaddress keyword linecache locale lzma"
    " mailbox mimetypes modulefinder netrc ntpath nturl2path numbers opcode operator optparse os"
    " pathlib pdb pickle pickletools pkgutil platform plistlib poplib posixpath pprint profile"
    " pstats pty py_compile pyclbr pydoc queue quopri random reprlib rlcompleter runpy sched"
    " secrets selectors shelve shlex shutil signal site smtplib socket socketserver sre_compile"
    " sre_constants sre_parse ssl stat statistics string stringprep struct subprocess symtable"
    " sysconfig tarfile tempfile textwrap threading timeit token tokenize trace traceback"
    " tracemalloc tty types typing uuid warnings wave weakref webbrowser zipapp zipfile zipimport"
    " ";
static const char standard_packages[] =
    " _pyrepl asyncio collections compression concurrent ctypes curses dbm email encodings html"
    " http importlib json logging multiprocessing pathlib profiling pydoc_data re sqlite3 string"
    " sysconfig tkinter tomllib unittest urllib venv wsgiref xml xmlrpc zipfile zoneinfo"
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
    return strstr(path[length] == '/' ? standard_packages : standard_modules, name) ||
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

/* Code that has no file gets a name in angle brackets: a library's, as "<attrs generated init>", or
 * one of those for what the user typed. The methods that dataclasses and named tuples compile have
 * the same name as `python -c`. */
static bool is_generated(const struct frame_names *frame)
{
    if (strcmp(frame->file, "<string>") == 0)
        return text_starts_with(frame->function, "__create_fn__") ||
               strcmp(frame->function, "<lambda>") == 0;
    return frame->file[0] == '<' &&
           !language_pattern_matches(
               "<@(stdin|console|?(?(i)python-)input|pyshell|doctest|cell|timed|magic-timeit)*>",
               frame->file);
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

static const char *const allocators[] = {"PyMem_*alloc",
                                         "_PyMem_*alloc",
                                         "PyObject_Malloc",
                                         "PyObject_Calloc",
                                         "PyObject_Realloc",
                                         "_PyObject_Malloc",
                                         "_PyObject_Calloc",
                                         "_PyObject_Realloc",
                                         "_PyMem_Debug*",
                                         "pymalloc_*",
                                         NULL};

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
    .module_loader = "importlib",
    .allocators = allocators,
    .collector_symbol = "PyGC_Collect",
    .collected_heap = "Python's arenas",
};
