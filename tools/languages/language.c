#include "tools/languages/language.h"

#include <fnmatch.h>
#include <string.h>

const struct language *const languages[] = {
#define LANGUAGE(name) &name##_language,
#include "tools/languages/languages.def"
#undef LANGUAGE
    NULL};

const struct language *language_named(const char *name)
{
    static const struct language unknown = {.name = "", .is_collected = true};
    for (const struct language *const *each = languages; *each; each++)
        if (strcasecmp((*each)->name, name) == 0)
            return *each;
    return &unknown;
}

static bool has_allocator(const struct language *language, const struct frame_names *frame)
{
    for (const char *const *pattern = language->allocators; pattern && *pattern; pattern++)
        if (frame->function[0] == **pattern && fnmatch(*pattern, frame->function, 0) == 0)
            return true;
    return language->is_allocator && language->is_allocator(frame);
}

bool language_is_allocator(const struct frame_names *frame)
{
    for (const struct language *const *each = languages; *each && !frame->interpreter; each++)
        if (has_allocator(*each, frame))
            return true;
    return false;
}

char *language_demangle(const char *symbol)
{
    char *name = NULL;
    for (const struct language *const *each = languages; *each && !name; each++)
        name = (*each)->demangle ? (*each)->demangle(symbol) : NULL;
    return name;
}

bool language_has_probe_provider(const char *provider)
{
    for (const struct language *const *each = languages; *each; each++)
        if ((*each)->probe_provider && strcmp((*each)->probe_provider, provider) == 0)
            return true;
    return false;
}

bool language_pattern_matches(const char *pattern, const char *text)
{
    return pattern && fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}
