/* PHP. Its memory manager maps its own heap, unless it is told to call malloc. */
#include "tools/languages/language.h"

static const struct unseen_heap heaps[] = {
    {.name = "PHP's heap",
     .advice = "start PHP with USE_ZEND_ALLOC=0 in its environment, which makes it use malloc",
     .symbols = {"zend_mm_startup"},
     .turned_off = "USE_ZEND_ALLOC=0"},
    {0},
};

const struct language php_language = {.name = "PHP", .unseen_heaps = heaps};
