/* Tells the user's own code from the libraries and wrappers that allocate on its behalf.
 *
 * A frame is judged by its names alone. So the result is the same in every trace and at every
 * moment of one, whoever recorded it. memgc(1) states the rule.
 */
#ifndef TOOLS_LANGUAGES_FRAME_ROLE_H
#define TOOLS_LANGUAGES_FRAME_ROLE_H

#include "tools/languages/language.h"

enum frame_role {
    ROLE_OWN,
    ROLE_LIBRARY, /* a language's standard library, which may call back into the user's code */
    ROLE_WRAPPER, /* it allocates for its caller, as xmalloc() or a language's runtime does */
    ROLE_HELPER,  /* part of a wrapper if a wrapper called it, and otherwise the user's own */
    ROLE_UNNAMED, /* a module and an offset */
};

struct frame_owner {
    const struct language *language; /* of the frame's source or its library; NULL if unknown */
    enum frame_role role;            /* in that language's library; ROLE_OWN if it is outside */
};

/* This tries every language's patterns, which is slow, so the next two are given its result. */
struct frame_owner frame_find_owner(const struct frame_names *frame);

enum frame_role frame_role(const struct frame_names *frame, struct frame_owner owner);
/* A new string with a short name for a frame that is passed over, such as "std::vector". NULL
 * for the glue that a compiler puts between functions. */
char *frame_hint(const struct frame_names *frame, struct frame_owner owner);
/* A new string such as "numpy", or NULL if the frame is in no package of its language. */
char *frame_package(const struct frame_names *frame);

/* ROLE_WRAPPER, ROLE_HELPER or ROLE_OWN, by the words of a qualified name. */
enum frame_role frame_role_of_words(const char *qualified);

#endif
