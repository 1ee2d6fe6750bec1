#include "tools/elf/heap_signs.h"

#include "tools/support/memory.h"

#include <assert.h>
#include <limits.h>

/* NULL after the last. */
static const struct unseen_heap *heap_numbered(unsigned number)
{
    for (const struct language *const *each = languages; *each; each++)
        for (const struct unseen_heap *heap = (*each)->unseen_heaps; heap && heap->name; heap++)
            if (number-- == 0)
                return heap;
    return number == 0 ? &own_malloc_heap : number == 1 ? &namespace_heap : NULL;
}

heap_set heap_set_of(const struct unseen_heap *heap)
{
    unsigned number = 0;
    while (heap_numbered(number) != heap)
        number++;
    assert(number < sizeof(heap_set) * CHAR_BIT);
    return (heap_set)1 << number;
}

const struct unseen_heap *heap_set_take(heap_set *set)
{
    if (*set == 0)
        return NULL;
    unsigned number = __builtin_ctz(*set);
    *set &= *set - 1;
    return heap_numbered(number);
}

static bool has_section(const struct binary *binary, const char *name)
{
    GElf_Shdr header;
    return binary_next_section(binary->elf, NULL, name, &header) != NULL;
}

/* memgc itself has every message, in the table that also has the heap's name. */
static bool has_message(const struct binary *binary, const struct unseen_heap *heap)
{
    return heap->message && !has_section(binary, ".symtab") &&
           binary_holds(binary, ".rodata", heap->message) &&
           !binary_holds(binary, ".rodata", heap->name);
}

static bool has_sign(const struct binary *binary, const struct unseen_heap *heap, bool is_program)
{
    for (size_t i = 0; i < LENGTH_OF(heap->symbols) && heap->symbols[i]; i++)
        if (binary_defines(binary, ".dynsym", heap->symbols[i]) ||
            (heap->is_allocator && binary_defines(binary, ".symtab", heap->symbols[i])))
            return true;
    return (heap->section && has_section(binary, heap->section)) ||
           (is_program && has_message(binary, heap));
}

heap_set heap_signs_find(const struct binary *binary, bool is_program)
{
    bool has_malloc = binary_defines(binary, ".dynsym", "malloc");
    /* CPython carries a mimalloc, and its adapter sees the blocks whichever allocator has them. */
    bool allocator_is_seen =
        has_malloc ? !is_program
                   : binary_defines(binary, ".dynsym", python_language.collector_symbol);
    heap_set found = 0;
    bool knows_allocator = false;
    const struct unseen_heap *heap;
    for (unsigned number = 0; (heap = heap_numbered(number)); number++) {
        if ((heap->is_allocator && allocator_is_seen) || !has_sign(binary, heap, is_program))
            continue;
        found |= heap_set_of(heap);
        knows_allocator |= heap->is_allocator;
    }
    if (is_program && has_malloc && !knows_allocator)
        found |= heap_set_of(&own_malloc_heap);
    return found;
}

heap_set heap_set_in_use(heap_set set, bool (*has)(const char *setting, void *context),
                         void *context)
{
    heap_set in_use = 0;
    for (const struct unseen_heap *heap; (heap = heap_set_take(&set));)
        if (!heap->turned_off || !has(heap->turned_off, context))
            in_use |= heap_set_of(heap);
    return in_use;
}
