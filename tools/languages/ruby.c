/* Ruby. Its objects lie in pages of its own; long strings and arrays also use malloc. */
#include "tools/languages/language.h"

static const struct unseen_heap heaps[] = {
    {.name = "Ruby's object heap",
     .advice = "for Ruby objects, use ObjectSpace.dump_all, from the library objspace",
     .symbols = {"ruby_init"}},
    {0},
};

const struct language ruby_language = {.name = "Ruby", .unseen_heaps = heaps};
