#include "tools/languages/frame_role.h"

#include "tools/support/memory.h"
#include "tools/support/text.h"
#include "tools/symbols/qualified_name.h"

#include <string.h>

/* NULL if the frame's file does not tell. */
static const struct language *language_of_source(const struct frame_names *frame)
{
    if (frame->interpreter)
        return frame->interpreter;
    const struct language *const *each = languages;
    while (*each && !language_pattern_matches((*each)->sources, frame->file))
        each++;
    return *each;
}

/* ROLE_OWN unless the library holds the frame. */
static enum frame_role role_in(const struct library_rules *rules, const struct frame_names *frame)
{
    if (language_pattern_matches(rules->runtime, frame->qualified))
        return ROLE_WRAPPER;
    bool holds = language_pattern_matches(rules->functions, frame->qualified) ||
                 language_pattern_matches(rules->files, frame->file) ||
                 language_pattern_matches(rules->modules, basename(frame->module)) ||
                 (rules->holds && rules->holds(frame));
    if (holds)
        return ROLE_LIBRARY;
    return language_pattern_matches(rules->runtime_files, frame->file) ? ROLE_HELPER : ROLE_OWN;
}

struct frame_owner frame_find_owner(const struct frame_names *frame)
{
    const struct language *known = language_of_source(frame);
    if (known)
        return (struct frame_owner){known, role_in(&known->source_library, frame)};
    for (const struct language *const *each = languages; *each; each++) {
        enum frame_role role = role_in(&(*each)->native_library, frame);
        if (role != ROLE_OWN)
            return (struct frame_owner){*each, role};
    }
    return (struct frame_owner){NULL, ROLE_OWN};
}

static bool is_unnamed(const char *function)
{
    const char *offset = strrchr(function, '+');
    return text_starts_with(offset ? offset + 1 : function, "0x");
}

enum frame_role frame_role(const struct frame_names *frame, struct frame_owner owner)
{
    if (owner.role == ROLE_HELPER && frame_role_of_words(frame->qualified) == ROLE_WRAPPER)
        return ROLE_WRAPPER;
    if (owner.role != ROLE_OWN)
        return owner.role;
    if (is_unnamed(frame->function))
        return ROLE_UNNAMED;
    /* Without a source file, a dot in the name shows that the language is not of C's family. */
    if (owner.language ? owner.language->is_collected : strchr(frame->qualified, '.') != NULL)
        return ROLE_OWN;
    return frame_role_of_words(frame->qualified);
}

char *frame_package(const struct frame_names *frame)
{
    struct frame_owner owner = frame_find_owner(frame);
    return owner.role == ROLE_LIBRARY && owner.language->package ? owner.language->package(frame)
                                                                 : NULL;
}

char *frame_hint(const struct frame_names *frame, struct frame_owner owner)
{
    const struct language *library = owner.role != ROLE_OWN ? owner.language : NULL;
    if (library && !library->hints_unnamed_frames && is_unnamed(frame->function) && *frame->module)
        return must_strdup(basename(frame->module));
    return library && library->hint ? library->hint(frame)
                                    : must_strdup(qualified_name_tail(frame->qualified, 2));
}
