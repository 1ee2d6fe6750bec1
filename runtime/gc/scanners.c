/* Scanners. One that sleeps has promised that its references do not change.
 *
 * The next minor collection still calls it, and then makes it dormant: its references are old, so
 * only marking needs it, and in any slice. If it is woken or removed before that slice has come,
 * its references are shaded there and then, as the barrier would have done one by one.
 */
#include "runtime/gc/roots.h"

#include "runtime/gc/list.h"
#include "runtime/gc/mark.h"

#include <errno.h>

/* A call, and the cache misses on its way, cost as much as looking at this many slots. */
enum { CALL_COST_SLOTS = 16 };

enum scanner_state { SCANNER_AWAKE, SCANNER_ASLEEP, SCANNER_DORMANT };

struct scanner {
    struct scanner *next, **back;
    struct scanner *next_with_key;
    const char *name;
    memgc_scanner *scan;
    void *context;
    enum scanner_state state;
    uint64_t shaded_in; /* while dormant: the last marking that need not call it again */
};

static void take_off(struct heap_roots *roots, struct scanner *scanner)
{
    if (roots->unshaded_scanners == scanner)
        roots->unshaded_scanners = scanner->next;
    LIST_UNLINK(scanner);
}

/* Scanners whose keys are equal form a chain. */
static uintptr_t key_of(memgc_scanner *scan, const void *context)
{
    return (uintptr_t)context ^ (uintptr_t)scan << 16;
}

static struct scanner *first_with_key(const struct heap_roots *roots, uintptr_t key)
{
    return (struct scanner *)word_table_get(&roots->scanner_index, key);
}

static struct scanner *find(const struct heap_roots *roots, memgc_scanner *scan,
                            const void *context)
{
    struct scanner *scanner = first_with_key(roots, key_of(scan, context));
    while (scanner && (scanner->scan != scan || scanner->context != context))
        scanner = scanner->next_with_key;
    return scanner;
}

static bool add_to_index(struct heap_roots *roots, struct scanner *scanner)
{
    uintptr_t key = key_of(scanner->scan, scanner->context);
    struct scanner *first = first_with_key(roots, key);
    if (!first)
        return word_table_put(&roots->scanner_index, key, (uintptr_t)scanner);
    scanner->next_with_key = first->next_with_key;
    first->next_with_key = scanner;
    return true;
}

static void remove_from_index(struct heap_roots *roots, struct scanner *scanner)
{
    struct word_entry *entry =
        word_table_find(&roots->scanner_index, key_of(scanner->scan, scanner->context));
    struct scanner *before = (struct scanner *)entry->value;
    if (before == scanner) {
        entry->value = (uintptr_t)scanner->next_with_key;
        if (!scanner->next_with_key)
            word_table_remove(&roots->scanner_index, entry);
        return;
    }
    while (before->next_with_key != scanner)
        before = before->next_with_key;
    before->next_with_key = scanner->next_with_key;
}

static void call(const struct scanner *scanner, struct memgc_visitor *visitor)
{
    visitor->name = scanner->name;
    visitor->slots += CALL_COST_SLOTS;
    scanner->scan(visitor, scanner->context);
}

static void call_each(const struct scanner *list, struct memgc_visitor *visitor)
{
    for (; list; list = list->next)
        call(list, visitor);
}

static void shade_for_mutator(struct memgc_visitor *visitor, reference *slot)
{
    struct mutator *self = visitor->context;
    void *object = heap_old_object_of(self->heap, *slot);
    if (object)
        mark_shade(self->heap, &self->grey, object);
}

static void wake(struct mutator *self, struct scanner *scanner)
{
    struct heap_roots *roots = &self->heap->roots;
    if (scanner->state == SCANNER_DORMANT) {
        if (scanner->shaded_in != roots->markings)
            call(scanner, &(struct memgc_visitor){.visit = shade_for_mutator, .context = self});
        take_off(roots, scanner);
        LIST_PUSH(&roots->scanners, scanner);
    }
    scanner->state = SCANNER_AWAKE;
}

/* Only a dormant scanner changes lists, and so needs the lock. */
void scanner_wake(struct mutator *self, struct scanner *scanner)
{
    bool dormant = scanner->state == SCANNER_DORMANT;
    if (dormant)
        heap_lock(self->heap);
    wake(self, scanner);
    if (dormant)
        heap_unlock(self->heap);
}

void scanner_sleep(struct scanner *scanner)
{
    if (scanner->state == SCANNER_AWAKE)
        scanner->state = SCANNER_ASLEEP;
}

static void put_to_sleep(struct mutator *self, struct scanner *scanner)
{
    (void)self;
    scanner_sleep(scanner);
}

static void discard(struct mutator *self, struct scanner *scanner)
{
    struct heap_roots *roots = &self->heap->roots;
    wake(self, scanner);
    take_off(roots, scanner);
    remove_from_index(roots, scanner);
    slab_give(&roots->scanner_records, scanner);
}

static int change(struct memgc_mutator *mutator, memgc_scanner *scan, void *context,
                  void (*apply)(struct mutator *self, struct scanner *scanner))
{
    struct mutator *self = mutator_of(mutator);
    heap_lock(self->heap);
    struct scanner *scanner = find(&self->heap->roots, scan, context);
    if (scanner)
        apply(self, scanner);
    heap_unlock(self->heap);
    return scanner ? 0 : -ENOENT;
}

struct scanner *scanner_add(struct memgc_heap *heap, const char *name, memgc_scanner *scan,
                            void *context)
{
    struct heap_roots *roots = &heap->roots;
    heap_lock(heap);
    struct scanner *scanner = slab_take(&roots->scanner_records, sizeof *scanner);
    if (scanner)
        *scanner = (struct scanner){.name = name ? name : "", .scan = scan, .context = context};
    bool added = scanner && add_to_index(roots, scanner);
    if (added)
        LIST_PUSH(&roots->scanners, scanner);
    else if (scanner)
        slab_give(&roots->scanner_records, scanner);
    heap_unlock(heap);
    return added ? scanner : NULL;
}

int memgc_scanner_add(struct memgc_mutator *mutator, const char *name, memgc_scanner *scan,
                      void *context)
{
    return scanner_add(mutator_of(mutator)->heap, name, scan, context) ? 0 : -ENOMEM;
}

int memgc_scanner_remove(struct memgc_mutator *mutator, memgc_scanner *scan, void *context)
{
    return change(mutator, scan, context, discard);
}

int memgc_scanner_sleep(struct memgc_mutator *mutator, memgc_scanner *scan, void *context)
{
    return change(mutator, scan, context, put_to_sleep);
}

int memgc_scanner_wake(struct memgc_mutator *mutator, memgc_scanner *scan, void *context)
{
    return change(mutator, scan, context, wake);
}

void scanners_each_context(struct heap_roots *roots, memgc_scanner *scan, bool dormant_too,
                           void (*visit)(void *context, void *argument), void *argument)
{
    struct scanner *lists[] = {roots->scanners, dormant_too ? roots->dormant_scanners : NULL};
    for (size_t i = 0; i < 2; i++)
        for (struct scanner *scanner = lists[i]; scanner; scanner = scanner->next)
            if (scanner->scan == scan)
                visit(scanner->context, argument);
}

void roots_visit_scanners(struct memgc_heap *heap, struct memgc_visitor *visitor)
{
    call_each(heap->roots.scanners, visitor);
    call_each(heap->roots.dormant_scanners, visitor);
}

void roots_update_scanners(struct memgc_heap *heap, struct memgc_visitor visitor)
{
    struct heap_roots *roots = &heap->roots;
    visitor.only = &heap->nursery;
    for (struct scanner *scanner = roots->scanners, *next; scanner; scanner = next) {
        next = scanner->next;
        call(scanner, &visitor);
        if (scanner->state == SCANNER_ASLEEP) {
            scanner->state = SCANNER_DORMANT;
            scanner->shaded_in = roots->markings;
            take_off(roots, scanner);
            LIST_PUSH(&roots->dormant_scanners, scanner);
        }
    }
    atomic_fetch_add(&roots->minor_slots, visitor.slots);
}

void scanners_begin_marking(struct memgc_heap *heap, struct memgc_visitor *shader)
{
    struct heap_roots *roots = &heap->roots;
    roots->markings++;
    roots->unshaded_scanners = roots->dormant_scanners;
    call_each(roots->scanners, shader);
}

bool scanners_shade_some(struct memgc_heap *heap, struct memgc_visitor *shader, struct quota *quota)
{
    struct heap_roots *roots = &heap->roots;
    while (roots->unshaded_scanners && quota_take(quota)) {
        struct scanner *scanner = roots->unshaded_scanners;
        roots->unshaded_scanners = scanner->next;
        scanner->shaded_in = roots->markings;
        shader->slots = 0;
        call(scanner, shader);
        roots->sliced_words += shader->slots;
        quota->left -= min_size(quota->left, shader->slots / CALL_COST_SLOTS);
    }
    return !roots->unshaded_scanners;
}
