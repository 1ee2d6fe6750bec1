#include "tools/symbols/qualified_name.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "tools/support/memory.h"
#include "tools/support/text.h"

static bool is_identifier(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* The length of a name such as `operator<<` or `operator new[]` at `at`; 0 if there is none. */
static size_t operator_length(const char *name, const char *at)
{
    if (!text_starts_with(at, "operator") || (at > name && is_identifier(at[-1])))
        return 0;
    const char *sign = at + strlen("operator");
    size_t length = 0;
    if (text_starts_with(sign, "()"))
        length = 2;
    else if (*sign == ' ')
        length = strcspn(sign, "<(");
    else if (*sign == '<')
        length = strspn(sign, "<=>");
    else
        length = strspn(sign, ">=-+*/%^&|!~[],");
    return length > 0 ? strlen("operator") + length : 0;
}

/* What follows the bracket that closes the one at `at`, or else the end of the name. */
static const char *skip_brackets(const char *name, const char *at)
{
    const char opener = *at, closer = strchr("<>()[]", opener)[1];
    int depth = 0;
    do {
        size_t length = operator_length(name, at);
        if (length > 0) {
            at += length;
        } else if (text_starts_with(at, "->")) {
            at += 2;
        } else if (*at == '(' && opener == '<') { /* an expression may compare */
            at = skip_brackets(name, at);
        } else {
            depth += (*at == opener) - (*at == closer);
            at++;
        }
    } while (*at && depth > 0);
    return at;
}

/* OCaml has names such as `List.map.(fun)`, and Python `<module>` and `f.<locals>.g`. */
static bool is_plain(const char *name)
{
    if (strstr(name, "::"))
        return false;
    size_t length = strcspn(name, "<([");
    return !name[length] || length == 0 || name[length - 1] == '.';
}

struct name_scan {
    const char *name;
    enum template_arguments arguments;
    char *start;
    char *out;
};

static const char *copy(struct name_scan *scan, const char *from, const char *to)
{
    scan->out = mempcpy(scan->out, from, to - from);
    return to;
}

/* Copies the path at `at`, such as `alloc::vec::Vec`, and returns whether it has several parts. */
static bool copy_rust_path(struct name_scan *scan, const char *at)
{
    at += strspn(at, "<&*[(");
    static const char *const keywords[] = {"mut ", "const ", "dyn "};
    for (size_t i = 0; i < LENGTH_OF(keywords); i++)
        at += text_starts_with(at, keywords[i]) ? strlen(keywords[i]) : 0;
    const char *end = at + strcspn(at, "<>()[],; ");
    while (end > at && end[-1] == ':')
        end--;
    scan->out = scan->start;
    copy(scan, at, end);
    return memchr(at, ':', end - at) != NULL;
}

/* A method of `T` or of `u64` belongs to its trait, since the type names no crate. */
static const char *copy_rust_receiver(struct name_scan *scan)
{
    const char *end = skip_brackets(scan->name, scan->name);
    if (scan->arguments == TEMPLATES_KEPT)
        return copy(scan, scan->name, end);
    const char *trait = memmem(scan->name, end - scan->name, " as ", strlen(" as "));
    if (!copy_rust_path(scan, scan->name) && trait)
        copy_rust_path(scan, trait + strlen(" as "));
    return end;
}

static const char *take_templates(struct name_scan *scan, const char *at)
{
    const char *end = skip_brackets(scan->name, at);
    if (scan->arguments == TEMPLATES_KEPT)
        return copy(scan, at, end);
    if (scan->out - scan->start >= 2 && scan->out[-1] == ':') /* Rust's `collect::<T>` */
        scan->out -= 2;
    return end;
}

/* The name goes on after parameters only where they are those of an enclosing function. */
static const char *skip_parameters(const struct name_scan *scan, const char *at)
{
    at = skip_brackets(scan->name, at);
    if (scan->out == scan->start || *at == '#') /* of `decltype (x)`, or of `{lambda(int)#1}` */
        return at;
    return at + strcspn(at, ":");
}

/* Copies or skips the piece of the name that begins at `at`, and returns the next. */
static const char *take_piece(struct name_scan *scan, const char *at)
{
    static const char *const with_spaces[] = {"(anonymous namespace)", "{unnamed type"};
    for (size_t i = 0; i < LENGTH_OF(with_spaces); i++)
        if (text_starts_with(at, with_spaces[i]))
            return copy(scan, at, at + strlen(with_spaces[i]));
    size_t length = operator_length(scan->name, at);
    if (length > 0)
        return copy(scan, at, at + length);

    switch (*at) {
    case '<':
        return at == scan->name ? copy_rust_receiver(scan) : take_templates(scan, at);
    case '(':
        return skip_parameters(scan, at);
    case '[': /* a tag such as [abi:cxx11] */
        return skip_brackets(scan->name, at);
    case ' ':
        if (at[1] == '#') /* the hash that ends an abridged name */
            return at + strlen(at);
        if (at[1] != '<') /* what came before was the return type */
            scan->out = scan->start;
        else if (scan->arguments == TEMPLATES_KEPT)
            *scan->out++ = ' ';
        return at + 1;
    default:
        return copy(scan, at, at + 1);
    }
}

char *qualified_name(const char *function, enum template_arguments arguments)
{
    char *result = must_strdup(function);
    if (is_plain(function))
        return result;
    struct name_scan scan = {function, arguments, result, result};
    for (const char *at = function; *at;)
        at = take_piece(&scan, at);
    if (scan.out == result)
        copy(&scan, function, function + strlen(function));
    *scan.out = '\0';
    return result;
}

const char *qualified_name_tail(const char *name, int count)
{
    for (const char *at = name + strlen(name); at - name >= 2; at--)
        if (at[-1] == ':' && at[-2] == ':' && --count == 0)
            return at;
    return name;
}
