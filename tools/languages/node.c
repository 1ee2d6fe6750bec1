/* JavaScript in Node. V8 maps its own heap; buffers and add-ons use malloc. */
#include "tools/languages/language.h"

static const struct unseen_heap heaps[] = {
    {.name = "Node's JavaScript heap",
     .advice = "for JavaScript objects, use 'node --heap-prof' or '--heapsnapshot-signal'",
     .symbols = {"node_module_register"}},
    {0},
};

const struct language node_language = {.name = "JavaScript", .unseen_heaps = heaps};
