/* Go. Its runtime maps its own heap, and only C code that cgo calls uses malloc. */
#include "tools/languages/language.h"

static const struct unseen_heap heaps[] = {
    {.name = "Go's heap",
     .advice = "use Go's own heap profile, from runtime/pprof or net/http/pprof",
     .section = ".go.buildinfo"},
    {0},
};

const struct language go_language = {.name = "Go", .unseen_heaps = heaps};
