#include "runtime/gc/profile/root_paths.h"

#include "base/hash.h"
#include "base/scopes.h"
#include "base/word_table.h"
#include "runtime/gc/address_check.h"
#include "runtime/gc/conservative.h"
#include "runtime/gc/profile/path_shapes.h"
#include "runtime/gc/profile/samplers.h"

#include <string.h>

/* The search is breadth first, for the shortest paths, until this many steps wait. It is then depth
 * first, which needs far less memory. */
enum { WIDE_STEPS = 64 * 1024 };

enum { BATCH_STEPS = 64, ELEMENTS_AT_ONCE = 256 };

/* A bit filter spares most lookups in the table of wanted objects. With this many bits for each
 * slot of the table, it has few false positives. */
enum { FILTER_BITS = 64 };

struct __attribute__((may_alias)) root_path_step {
    void *object;
    struct path_shape *shape; /* of the object that refers to this one; its own, once it is begun */
    uint32_t run;
    uint32_t field;
    size_t next_element; /* 0 until the object is begun */
};

enum { STEP_ITEMS = sizeof(struct root_path_step) / sizeof(uintptr_t) };

struct root_path_search {
    struct memgc_heap *heap;
    struct address_check addresses;
    struct path_shapes shapes;
    struct object_bitmap seen;
    struct word_stack steps;
    size_t first_step;        /* the items before it are done */
    struct word_table wanted; /* from each recorded object to its shape, once that is found */
    struct word_stack filter; /* a bit for the hash of each object in the table */
    bool incomplete;
};

static uintptr_t *filter_word(const struct root_path_search *search, const void *object)
{
    size_t index = hash_word((uintptr_t)object) / FILTER_BITS;
    return &search->filter.items[index & (search->wanted.capacity - 1)];
}

static bool may_be_wanted(const struct root_path_search *search, const void *object)
{
    return *filter_word(search, object) >> hash_word((uintptr_t)object) % FILTER_BITS & 1;
}

static bool add_to_table(struct object_watch *watch, void *context)
{
    struct root_path_search *search = context;
    search->incomplete |= !word_table_put(&search->wanted, (uintptr_t)watch->object, 0);
    return true;
}

static bool add_to_filter(struct word_entry *entry, void *search)
{
    *filter_word(search, (void *)entry->key) |= UINT64_C(1) << hash_word(entry->key) % FILTER_BITS;
    return true;
}

static bool make_table(struct root_path_search *search)
{
    object_watches_filter(search->heap, &recorded_objects_callbacks, add_to_table, search);
    if (search->incomplete || !word_stack_reserve(&search->filter, search->wanted.capacity))
        return false;
    word_table_filter(&search->wanted, add_to_filter, search);
    return true;
}

static inline void push(struct root_path_search *search, struct root_path_step step)
{
    struct word_stack *steps = &search->steps;
    if (steps->capacity - steps->count < STEP_ITEMS && !word_stack_reserve(steps, STEP_ITEMS)) {
        search->incomplete = true;
        return;
    }
    *(struct root_path_step *)(steps->items + steps->count) = step;
    steps->count += STEP_ITEMS;
}

static inline void reach(struct root_path_search *search, void *value, struct path_shape *from,
                         unsigned field, uint32_t run)
{
    void *object = heap_object_of(search->heap, value);
    if (object)
        push(search, (struct root_path_step){object, from, run, field, 0});
}

struct traced_step {
    struct root_path_search *search;
    const struct root_path_step *step;
};

static void reach_traced(struct memgc_visitor *visitor, reference *slot)
{
    const struct traced_step *traced = visitor->context;
    struct root_path_search *search = traced->search;
    struct path_shape *shape = traced->step->shape;
    reach(search, *slot, shape, path_shape_traced_field(&search->shapes, shape, visitor->field),
          traced->step->run);
}

/* Finds the object's shape and follows its fields. Returns false if there is no more to do. */
static bool begin(struct root_path_search *search, struct root_path_step *step,
                  const struct memgc_type *type)
{
    uint64_t *seen = object_bitmap_word(&search->seen, step->object);
    if (*seen & object_bitmap_bit(step->object))
        return false;
    *seen |= object_bitmap_bit(step->object);
    if (step->shape->type == type) {
        path_shape_repeat(step->shape, step->field, ++step->run);
    } else {
        step->shape = path_shape_after(&search->shapes, step->shape, step->field, type);
        step->run = 0;
        search->incomplete |= !step->shape;
        if (!step->shape)
            return false;
    }
    struct word_entry *wanted;
    if (may_be_wanted(search, step->object) &&
        (wanted = word_table_find(&search->wanted, (uintptr_t)step->object)))
        wanted->value = (uintptr_t)step->shape;
    for (size_t i = 0; i < type->field_count; i++)
        reach(search, *object_field(step->object, type, i), step->shape,
              (unsigned)min_size(i, SHAPE_ELEMENT), step->run);
    if (type->element == MEMGC_TRACED)
        traced_visit(step->object,
                     &(struct memgc_visitor){.visit = reach_traced,
                                             .context = &(struct traced_step){search, step}});
    return true;
}

static void take(struct root_path_search *search, struct root_path_step *step)
{
    const struct memgc_type *type = memgc_type_of(step->object);
    if (step->next_element == 0 && !begin(search, step, type))
        return;
    size_t from = step->next_element, length = object_element_refs(step->object, type);
    step->next_element = min_size(from + ELEMENTS_AT_ONCE, length);
    if (step->next_element < length)
        push(search, *step);
    for (size_t i = from; i < step->next_element; i++)
        reach(search, object_elements(step->object, type)[i], step->shape, SHAPE_ELEMENT,
              step->run);
}

static size_t next_batch(struct root_path_search *search, struct root_path_step batch[BATCH_STEPS])
{
    struct word_stack *steps = &search->steps;
    size_t waiting = (steps->count - search->first_step) / STEP_ITEMS;
    size_t count = min_size(waiting, BATCH_STEPS);
    if (count == 0)
        return 0;
    if (search->first_step > steps->count / 2) {
        memmove(steps->items, steps->items + search->first_step, waiting * sizeof *batch);
        steps->count -= search->first_step;
        search->first_step = 0;
    }
    if (waiting < WIDE_STEPS) {
        memcpy(batch, steps->items + search->first_step, count * sizeof *batch);
        search->first_step += count * STEP_ITEMS;
    } else {
        steps->count -= count * STEP_ITEMS;
        memcpy(batch, steps->items + steps->count, count * sizeof *batch);
    }
    return count;
}

static bool matters(const struct root_path_search *search, const void *object)
{
    const struct memgc_type *type = memgc_type_of(object);
    return type->field_count || type->element != MEMGC_BYTES || may_be_wanted(search, object);
}

static void take_all_steps(struct root_path_search *search)
{
    struct root_path_step batch[BATCH_STEPS];
    for (size_t count; (count = next_batch(search, batch)) > 0;) {
        for (size_t i = 0; i < count; i++)
            __builtin_prefetch(cell_of(batch[i].object));
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            if (matters(search, batch[i].object)) {
                __builtin_prefetch(object_bitmap_word(&search->seen, batch[i].object));
                __builtin_prefetch((word *)batch[i].object + 1);
                batch[kept++] = batch[i];
            }
        }
        for (size_t i = 0; i < kept; i++)
            take(search, &batch[i]);
    }
}

/* A named root says more than a local variable does. Named roots are visited first, and all that
 * they reach is searched before any local variable is followed. */
static void visit_root(struct memgc_visitor *visitor, reference *slot)
{
    struct root_path_search *search = visitor->context;
    if (!visitor->name)
        take_all_steps(search);
    if (!address_check_is_object(&search->addresses, heap_object_of(search->heap, *slot)))
        return;
    struct path_shape *root = path_shape_of_root(&search->shapes, visitor->name);
    if (root)
        reach(search, *slot, root, 0, 0);
    else
        search->incomplete = true;
}

static void search_from_roots(struct root_path_search *search, enum root_paths_trust trust)
{
    struct memgc_visitor visitor = {.visit = visit_root, .context = search};
    if (trust == ROOTS_TRUSTED) {
        roots_visit_all(search->heap, &visitor);
    } else {
        roots_visit_handles(search->heap, &visitor);
        if (!untrusted_roots_visit(search->heap, &visitor))
            search->incomplete = true;
    }
    conservative_visit_from_here(search->heap, &visitor);
    take_all_steps(search);
}

static bool report(struct object_watch *watch, void *context)
{
    const struct root_path_search *search = context;
    if (!((struct recorded_object *)watch)->token)
        return true;
    const struct path_shape *shape =
        (void *)word_table_get(&search->wanted, (uintptr_t)watch->object);
    char text[SINK_PATH_BYTES] = "(the search for its root was cut short)";
    if (shape)
        path_shape_format(shape, text, sizeof text);
    search->heap->observer->source.sink->path(((struct recorded_object *)watch)->token,
                                              shape || search->incomplete ? text : NULL);
    return true;
}

void root_paths_report(struct memgc_heap *heap, enum root_paths_trust trust)
{
    KEEP_ERRNO;
    const struct sink *sink = heap->observer->source.sink;
    struct root_path_search search = {.heap = heap};
    if (address_check_open(&search.addresses, heap) && object_bitmap_create(&search.seen, heap) &&
        make_table(&search)) {
        if (search.wanted.count > 0)
            search_from_roots(&search, trust);
        sink->paths_begin(heap);
        object_watches_filter(heap, &recorded_objects_callbacks, report, &search);
        sink->paths_end(heap);
    }
    address_check_close(&search.addresses);
    path_shapes_free(&search.shapes);
    object_bitmap_free(&search.seen);
    word_stack_free(&search.steps);
    word_table_clear(&search.wanted);
    word_stack_free(&search.filter);
}
