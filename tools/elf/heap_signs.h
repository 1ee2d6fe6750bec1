/* Which of the heaps that memgc does not sample a file of code has. tools/languages/ has the signs.
 */
#ifndef TOOLS_ELF_HEAP_SIGNS_H
#define TOOLS_ELF_HEAP_SIGNS_H

#include "tools/elf/binary.h"
#include "tools/languages/language.h"

/* A bit for each such heap. */
typedef uint32_t heap_set;

heap_set heap_set_of(const struct unseen_heap *heap);
/* Removes one heap from the set and returns it, or NULL if the set is empty. */
const struct unseen_heap *heap_set_take(heap_set *set);

heap_set heap_signs_find(const struct binary *binary, bool is_program);

/* The set, less the heaps that an environment turns off. `has` says if it holds a NAME=VALUE. */
heap_set heap_set_in_use(heap_set set, bool (*has)(const char *setting, void *context),
                         void *context);

#endif
