/* The linker symbols of OCaml functions: "caml", the module, a separator, the function, and a
 * number. The separator is "__" up to OCaml 5.0, and "." or "$" since.
 */
#include "tools/symbols/display_name.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "tools/support/memory.h"
#include "tools/support/text.h"

/* A module's own name may have "__" in it, as in Dune__exe__Main, and so may a function's. */
static const char *find_separator(const char *module)
{
    const char *dot = strchr(module, '.');
    if (dot)
        return dot;
    const char *last_module = module;
    for (const char *at = module; (at = strstr(at, "__")); at++)
        if (isupper((unsigned char)at[2]))
            last_module = at + 2;
    const char *bars = strstr(last_module, "__"), *dollar = strchr(last_module, '$');
    return bars && (!dollar || bars < dollar) ? bars : dollar;
}

/* The number is all that tells one anonymous function from another, so they keep it. */
static size_t length_without_number(const char *function)
{
    const char *bar = strrchr(function, '_');
    if (!bar || bar == function || !bar[1] || bar[1 + strspn(bar + 1, "0123456789")] ||
        (bar == function + strlen("fun") && text_starts_with(function, "fun")))
        return strlen(function);
    return bar - function;
}

/* An operator's signs are written as "$2b" or "$$2b". */
static char *unescape(char *out, const char *in, const char *end)
{
    while (in < end) {
        const char *digits = in + strspn(in, "$");
        if (digits > in && end - digits >= 2 && digits[0] >= '2' && digits[0] <= '7' &&
            isxdigit((unsigned char)digits[1])) {
            *out++ = (char)strtoul((const char[]){digits[0], digits[1], '\0'}, NULL, 16);
            in = digits + 2;
        } else {
            *out++ = *in++;
        }
    }
    return out;
}

char *display_name_from_ocaml(const char *symbol)
{
    if (!text_starts_with(symbol, "caml") || !isupper((unsigned char)symbol[strlen("caml")]) ||
        strpbrk(symbol, "+:("))
        return NULL;
    const char *module = symbol + strlen("caml"), *separator = find_separator(module);
    if (!separator)
        return NULL;
    const char *function = separator + (*separator == '_' ? 2 : 1);
    bool is_operator = *function == '$';

    char *name = must_alloc(strlen(symbol) + 1, 1); /* "caml" makes room for the brackets */
    char *out = stpcpy(mempcpy(name, module, separator - module), is_operator ? ".(" : ".");
    out = unescape(out, function, function + length_without_number(function));
    *out = is_operator ? ')' : '\0';
    return name;
}
