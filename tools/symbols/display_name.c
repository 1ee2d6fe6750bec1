#include "tools/symbols/display_name.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

#include "tools/support/memory.h"
#include "tools/support/text.h"
#include "tools/symbols/coroutine_name.h"
#include "tools/symbols/qualified_name.h"
#include "tools/symbols/symbols.h"

static bool is_mangled(const char *symbol)
{
    return text_starts_with(symbol, "_Z") || text_starts_with(symbol, "_R");
}

#ifdef HAVE_LIBIBERTY

#define HAVE_DECL_BASENAME 1 /* or libiberty.h declares it again */
#ifdef HAVE_LIBIBERTY_DEMANGLE_H
#include <libiberty/demangle.h>
#else
#include <demangle.h>
#endif

enum {
    /* The demangler takes stack in proportion to its input. */
    MAX_MANGLED_BYTES = 8 << 10,
    /* Back references let its output grow exponentially. */
    MAX_DEMANGLED_BYTES = 256 << 10,
};

struct demangler_output {
    jmp_buf full;
    size_t length;
    char text[MAX_DEMANGLED_BYTES];
};

static void append(const char *piece, size_t length, void *argument)
{
    struct demangler_output *output = argument;
    if (length >= sizeof output->text - output->length)
        longjmp(output->full, 1);
    memcpy(output->text + output->length, piece, length);
    output->length += length;
}

static bool run_demanglers(const char *symbol, struct demangler_output *output)
{
    if (setjmp(output->full))
        return true;
    /* Rust's older scheme is valid C++ too, so it goes first. */
    output->length = 0;
    if (rust_demangle_callback(symbol, 0, append, output))
        return true;
    output->length = 0;
    return cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT,
                                      append, output);
}

static char *demangle(const char *symbol)
{
    if (strlen(symbol) > MAX_MANGLED_BYTES)
        return NULL;
    struct demangler_output *output = must(malloc(sizeof *output));
    char *name =
        run_demanglers(symbol, output) ? must(strndup(output->text, output->length)) : NULL;
    free(output);
    return name;
}

bool display_name_can_demangle(const char *symbol)
{
    return is_mangled(symbol);
}

#else

static char *demangle(const char *symbol)
{
    (void)symbol;
    return NULL;
}

bool display_name_can_demangle(const char *symbol)
{
    (void)symbol;
    return false;
}

#endif

/* A clone is known by the word after its dot, as OCaml and Rust have dots in ordinary names. */
static void cut_suffixes(char *symbol)
{
    static const char *const clones[] = {".cold",      ".part.", ".isra.",   ".constprop.",
                                         ".lto_priv.", ".llvm.", ".__uniq.", ".localalias"};
    symbol[strcspn(symbol, "@")] = '\0';
    for (size_t i = 0; i < LENGTH_OF(clones); i++) {
        char *suffix = strstr(symbol, clones[i]);
        if (!suffix || suffix == symbol || suffix[-1] == '.')
            continue;
        char next = suffix[strlen(clones[i])];
        if (next == '\0' || next == '.' || (next >= '0' && next <= '9'))
            *suffix = '\0';
    }
}

/* `shorter` is no longer than `text`. */
static void replace_all(char *name, const char *text, const char *shorter)
{
    char *out = name;
    for (const char *in = name, *match;; in = match + strlen(text)) {
        match = strstr(in, text);
        size_t length = match ? (size_t)(match - in) : strlen(in) + 1;
        memmove(out, in, length);
        if (!match)
            return;
        out = mempcpy(out + length, shorter, strlen(shorter));
    }
}

/* Copies a name, with "..." for what is nested in more than `limit` angle brackets. The result is
 * at most four times as long. */
static void fold_templates(const char *name, int limit, char *out)
{
    int depth = 0;
    for (const char *in = name; *in;) {
        size_t length = 1;
        if (text_starts_with(in, "operator"))
            length = strlen("operator") + strspn(in + strlen("operator"), "<>=-");
        else if (text_starts_with(in, "->"))
            length = 2;
        else if (*in == '>' && depth > 0)
            depth--;
        if (depth <= limit)
            out = mempcpy(out, in, length);
        if (*in == '<' && depth++ == limit)
            out = stpcpy(out, "...");
        in += length;
    }
    *out = '\0';
}

/* Abridged names show this hash and traces store them, so it must not change with base/hash.h. */
static uint32_t hash_text(const char *text)
{
    uint32_t hash = 2166136261; /* FNV-1a */
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 16777619;
    return hash;
}

static char *abridge(const char *name, const char *identity)
{
    enum { ROOM = SYMBOLS_MAX_NAME_BYTES - sizeof "... #12345678", DEEPEST = 4 };
    if (strlen(name) < SYMBOLS_MAX_NAME_BYTES)
        return must_strdup(name);
    char *folded = must_alloc(strlen(name) + 1, 4);
    for (int limit = DEEPEST; limit >= 0; limit--) {
        fold_templates(name, limit, folded);
        if (strlen(folded) <= ROOM)
            break;
    }
    int length = strnlen(folded, ROOM);
    while (length > 0 && (folded[length] & 0xc0) == 0x80) /* inside a UTF-8 character */
        length--;
    char *result = must_format("%.*s%s #%08" PRIx32, length, folded, folded[length] ? "..." : "",
                               hash_text(identity));
    free(folded);
    return result;
}

char *display_name_abridge(const char *name)
{
    return abridge(name, name);
}

char *display_name_fold(const char *name, size_t most_bytes)
{
    enum { DEEPEST = 2 };
    if (strlen(name) <= most_bytes)
        return must_strdup(name);
    /* Rust's `<Type as Trait>` is no list of arguments, and must stay. */
    int shallowest = name[0] == '<';
    char *folded = must_alloc(strlen(name) + 1, 4);
    for (int limit = DEEPEST; limit >= shallowest; limit--) {
        fold_templates(name, limit, folded);
        if (strlen(folded) <= most_bytes)
            return folded;
    }
    char *bare = qualified_name(folded, TEMPLATES_KEPT);
    if (strlen(bare) > most_bytes) {
        free(bare);
        bare = qualified_name(name, TEMPLATES_DROPPED);
    }
    free(folded);
    return bare;
}

char *display_name_from_symbol(const char *symbol)
{
    char *bare = must_strdup(symbol);
    cut_suffixes(bare);
    coroutine_name_cut_part(bare);
    char *name = is_mangled(bare) ? demangle(bare) : NULL;
    if (name) {
        coroutine_name_restore_parameters(name);
        replace_all(
            name, "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >",
            "std::string");
    }
    char *result = abridge(name ? name : bare, bare);
    free(name);
    free(bare);
    return result;
}

char *display_name_path(const char *folder, const char *path)
{
    bool join = path[0] != '/' && folder && folder[0] == '/';
    char *result = join ? must_format("%s/%s", folder, path) : must_strdup(path);
    if (result[0] != '/')
        return result;
    char *out = result;
    for (const char *in = result; *in;) {
        size_t length = 1 + strcspn(in + 1, "/"); /* a slash and a name */
        if (length == 3 && text_starts_with(in, "/.."))
            out = out > result ? memrchr(result, '/', out - result) : result;
        else if (length > 2 || (length == 2 && in[1] != '.'))
            out = (char *)memmove(out, in, length) + length;
        in += length;
    }
    out[out == result] = '\0';
    return result;
}
