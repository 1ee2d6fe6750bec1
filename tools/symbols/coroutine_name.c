#include "tools/symbols/coroutine_name.h"

#include <stdio.h>
#include <string.h>

#include "tools/support/memory.h"
#include "tools/support/text.h"

static bool is_part_suffix(const char *suffix)
{
    static const char *const parts[] = {".actor", ".destroy", ".resume", ".cleanup", ".noalloc"};
    for (size_t i = 0; i < LENGTH_OF(parts); i++)
        if (strcmp(suffix, parts[i]) == 0)
            return true;
    return text_starts_with(suffix, ".__await_suspend_wrapper");
}

bool coroutine_name_is_part_of(const char *symbol, const char *name)
{
    return text_starts_with(symbol, name) && is_part_suffix(symbol + strlen(name));
}

/* g++ gives each part a parameter whose type is the coroutine's own symbol with ".Frame" after it.
 * Like every mangled identifier, that follows its length. Returns it, or NULL. */
static char *find_frame_type(char *symbol)
{
    const char *end = strrchr(symbol, '.');
    if (!end || strcasecmp(end, ".Frame") != 0)
        return NULL;
    for (char *type = symbol; (type = strstr(type + 1, "_Z")) && type < end;) {
        char digits[sizeof "18446744073709551615"];
        int count = snprintf(digits, sizeof digits, "%zu", strlen(type));
        if (type - symbol > count && strncmp(type - count, digits, count) == 0)
            return type;
    }
    return NULL;
}

void coroutine_name_cut_part(char *symbol)
{
    if (!text_starts_with(symbol, "_Z"))
        return;
    /* The name of something local has the suffix inside it, where no demangler expects one. */
    for (char *inside; (inside = strstr(symbol, ".actorE"));)
        memmove(inside, inside + strlen(".actor"), strlen(inside + strlen(".actor")) + 1);
    char *suffix = strrchr(symbol, '.');
    if (!suffix || !is_part_suffix(suffix))
        return;
    *suffix = '\0';
    char *type = find_frame_type(symbol);
    if (!type)
        return;
    *strrchr(type, '.') = '\0';
    memmove(symbol, type, strlen(type) + 1);
}

/* The bracket that is open at `at`, or NULL. */
static char *enclosing_bracket(const char *name, char *at)
{
    for (int depth = 0; at > name;) {
        at--;
        depth += (*at == ')') - (*at == '(');
        if (depth < 0)
            return at;
    }
    return NULL;
}

void coroutine_name_restore_parameters(char *name)
{
    for (char *type = name; (type = strstr(type, "::_Z"));) {
        char *end = type + strcspn(type, ".");
        char *outer = enclosing_bracket(name, type);
        char *close = outer ? memrchr(outer, ')', type - outer) : NULL;
        char *inner = close ? enclosing_bracket(name, close) : NULL;
        if (!inner || strncasecmp(end, ".Frame*)", strlen(".Frame*)")) != 0) {
            type++;
            continue;
        }
        end += strlen(".Frame*)");
        size_t length = type - inner;
        memmove(outer, inner, length);
        type = memmove(outer + length, end, strlen(end) + 1);
    }
}
