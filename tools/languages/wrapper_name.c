/* Knows an allocation wrapper by the words of its name, whatever prefix its project has.
 *
 * A wrapper's name says how memory is got, and not what it is for: `xmalloc`, `Arena::allocate`
 * and `mem_alloc_zeroed` are wrappers, and `alloc_request` is a site.
 */
#include "tools/languages/frame_role.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "tools/support/memory.h"
#include "tools/symbols/qualified_name.h"

enum word_kind {
    WORD_OTHER = 0,
    WORD_MALLOC = 1,   /* a relative of malloc() or strdup() */
    WORD_ALLOCATE = 2, /* the plain verb, which may have an object */
    WORD_STORE = 4,    /* what blocks are cut from */
    WORD_MAKE = 8,     /* makes or grows a store */
    WORD_MANNER = 16,  /* says how, and not what for */
};

/* The first that matches counts. */
static const struct {
    const char *pattern;
    enum word_kind kind;
} vocabulary[] = {
    {"*dealloc", WORD_OTHER},
    {"@(alloc|allocate|reallocate)", WORD_ALLOCATE},
    {"@(*alloc?([fnz]|array)|*@(str|strn|mem|wcs)dup|*memalign|?(x)?(v)asprintf)", WORD_MALLOC},
    {"@(?(mem)pool|arena|allocator|obstack|slab)", WORD_STORE},
    {"@(create|new|grow|expand|extend|refill|newchunk)", WORD_MAKE},
    {"@(align?(ed)|array|bytes|chunk|checked|clear?(ed)|context|die|ex|ext?(ended)|fail|fast|huge|"
     "impl|internal|mem?(ory)|n|no@(fail|throw)|or|abort|raw|safe|set|size?(d)|slow|try|"
     "uninit*|usable|wrap?(per)|zero?(ed))",
     WORD_MANNER},
};

/* Words end at anything but a letter, and before a capital that begins one. */
static size_t word_length(const unsigned char *at)
{
    size_t length = 1;
    while (islower(at[length]) ||
           (isupper(at[length]) && isupper(at[length - 1]) && !islower(at[length + 1])))
        length++;
    return length;
}

static enum word_kind kind_of_word(const char *at, size_t length)
{
    char word[32];
    snprintf(word, sizeof word, "%.*s", (int)length, at);
    for (size_t i = 0; i < LENGTH_OF(vocabulary); i++)
        if (fnmatch(vocabulary[i].pattern, word, FNM_EXTMATCH | FNM_CASEFOLD) == 0)
            return vocabulary[i].kind;
    return WORD_OTHER;
}

/* Sets of word kinds. */
struct name_words {
    unsigned all;
    unsigned last; /* of those that follow the last WORD_OTHER */
};

static struct name_words read_words(const char *name)
{
    struct name_words words = {0};
    for (size_t length; *name; name += length) {
        length = 1;
        if (!isalpha((unsigned char)*name))
            continue;
        length = word_length((const unsigned char *)name);
        enum word_kind kind = kind_of_word(name, length);
        words.all |= kind;
        words.last = kind == WORD_OTHER ? 0 : words.last | kind;
    }
    return words;
}

enum frame_role frame_role_of_words(const char *qualified)
{
    const char *own_name = qualified_name_tail(qualified, 1);
    struct name_words name = read_words(own_name);
    struct name_words with_class = read_words(qualified_name_tail(qualified, 2));
    bool makes_store = (with_class.last & WORD_STORE) && (with_class.last & WORD_MAKE);
    if ((name.all & WORD_MALLOC) || (name.last & WORD_ALLOCATE) || makes_store ||
        strncmp(own_name, "operator new", strlen("operator new")) == 0)
        return ROLE_WRAPPER;
    return with_class.all & (WORD_MALLOC | WORD_ALLOCATE | WORD_STORE) ? ROLE_HELPER : ROLE_OWN;
}
