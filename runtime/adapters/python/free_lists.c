/* The lists move within an interpreter's state between releases of one version. So the list of
 * floats is found by experiment, and the others lie at known distances from it.
 */
#include "runtime/adapters/python/free_lists.h"

#include "runtime/adapters/python/cpython.h"

enum { TYPE_DEALLOC = 48, TYPE_FREE = 320 };

/* Python itself closes lists with -1 from 3.13. Before that, they have to look full. */
enum { COUNT_NEGATIVE = -1, COUNT_FULL = 2001 };

/* Before 3.14, each kind of object has a list of its own design. */
enum kind { LISTS, DICTS, SLICES, CONTEXTS, ASYNC_SENDS, DICT_KEYS, FLOATS, TUPLES, KINDS };
enum { TUPLE_SIZES = 20 };
#define LAST_WRAPPED ASYNC_SENDS /* the kinds up to this one may need a wrapper */

/* Where a dead object points to the next. The other kinds are kept in an array. */
static const unsigned links[KINDS] = {[FLOATS] = 8, [TUPLES] = 24, [CONTEXTS] = 32};

/* In bytes from the head of the list of floats. A single slice is kept, with no count. */
static const struct {
    int items, count;
} places[][KINDS] = {
    /* clang-format off */
    /* 3.11 */ {[FLOATS] = {0, -8}, [SLICES] = {8, 0}, [TUPLES] = {16, 176}, [LISTS] = {256, 896},
                [DICTS] = {904, 1544}, [DICT_KEYS] = {1552, 2192}, [ASYNC_SENDS] = {2848, 3488},
                [CONTEXTS] = {3496, 3504}},
    /* 3.12 */ {[FLOATS] = {0, -8}, [SLICES] = {2408, 0}, [TUPLES] = {2416, 2576},
                [LISTS] = {2656, 3296}, [DICTS] = {3320, 4600}, [DICT_KEYS] = {3960, 4604},
                [ASYNC_SENDS] = {5320, 5960}, [CONTEXTS] = {5968, 5976}},
    /* 3.13 */ {[FLOATS] = {0, -8}, [TUPLES] = {8, 168}, [LISTS] = {248, 888},
                [DICTS] = {896, 1536}, [DICT_KEYS] = {1544, 2184}, [SLICES] = {2192, 0},
                [CONTEXTS] = {2200, 2208}, [ASYNC_SENDS] = {2864, 3504}},
    /* clang-format on */
};

struct old_list {
    enum kind kind;
    char **items;
    int *count;
};

/* From 3.14 the lists are an array of these, and an object's first word points to the next. */
struct uniform_list {
    char *head;
    ssize_t count;
};

typedef void object_function(void *object);

static struct {
    const char *_Atomic type; /* which changes if Python is unloaded, and loaded again */
    object_function *_Atomic real;
    object_function *_Atomic wanted; /* what the type's tp_dealloc is to be between deaths */
} deallocators[LAST_WRAPPED + 1];

/* The offset is 0 if the search failed. Interpreters that search at once find the same. */
static _Atomic size_t floats_offset;
static _Atomic unsigned long searched_version;

static const int zero, nonzero = 1;
const int *_Atomic python_free_keys_count = &zero;

static void free_object(char *object)
{
    const char *type = py_pointer_at(object, PY_OBJECT_TYPE);
    (*(object_function *const *)(type + TYPE_FREE))(object);
}

static struct old_list old_list(char *interpreter, enum kind kind)
{
    char *floats = interpreter + floats_offset;
    unsigned row = cpython.layout.minor_version - 11;
    return (struct old_list){kind, (char **)(floats + places[row][kind].items),
                             (int *)(floats + places[row][kind].count)};
}

static inline char *take_object(struct old_list list)
{
    if (list.kind != SLICES && !links[list.kind])
        return *list.count > 0 ? list.items[--*list.count] : NULL;
    char *object = *list.items;
    if (object && list.kind == SLICES) {
        *list.items = NULL;
    } else if (object) {
        *list.items = (char *)py_pointer_at(object, links[list.kind]);
        --*list.count;
    }
    return object;
}

static inline void empty_old_list(struct old_list list)
{
    for (char *object; (object = take_object(list));) {
        if (list.kind == DICT_KEYS && cpython.layout.minor_version >= 13)
            cpython.PyMem_Free(object);
        else if (list.kind == DICT_KEYS || list.kind == FLOATS)
            cpython.PyObject_Free(object);
        else
            free_object(object);
    }
}

void python_free_keys_empty(void)
{
    char *interpreter = cpython_interpreter();
    if (interpreter)
        empty_old_list(old_list(interpreter, DICT_KEYS));
}

static object_function *_Atomic *dealloc_slot(const char *type)
{
    return (object_function * _Atomic *)(type + TYPE_DEALLOC);
}

static inline const char *type_of(enum kind kind)
{
    const char *const types[LAST_WRAPPED + 1] = {
        [LISTS] = cpython.PyList_Type,
        [DICTS] = cpython.PyDict_Type,
        [SLICES] = cpython.PySlice_Type,
        [CONTEXTS] = cpython.PyContext_Type,
        [ASYNC_SENDS] = cpython._PyAsyncGenASend_Type,
    };
    return types[kind];
}

/* A deallocator guards the C stack against deep nesting only if it finds itself in the object's
 * type. So the wrapper steps out for the call, and for good from a type that inherited it. If
 * another tool has put its own wrapper over ours, that one stays. */
static inline __attribute__((always_inline)) void deallocate(char *object, enum kind kind,
                                                             object_function *wrapper)
{
    object_function *real = deallocators[kind].real;
    object_function *_Atomic *slot = dealloc_slot(py_pointer_at(object, PY_OBJECT_TYPE));
    if (*slot == wrapper)
        atomic_store_explicit(slot, real, memory_order_relaxed);
    real(object);
    slot = dealloc_slot(type_of(kind));
    if (*slot == real)
        atomic_store_explicit(slot, deallocators[kind].wanted, memory_order_relaxed);
    char *interpreter = cpython_interpreter();
    if (interpreter)
        empty_old_list(old_list(interpreter, kind));
    if (interpreter && kind == DICTS)
        empty_old_list(old_list(interpreter, DICT_KEYS));
}

#define WRAPPER(name, kind)             \
    static void name(void *object)      \
    {                                   \
        deallocate(object, kind, name); \
    }
WRAPPER(deallocate_list, LISTS)
WRAPPER(deallocate_dict, DICTS)
WRAPPER(deallocate_slice, SLICES)
WRAPPER(deallocate_context, CONTEXTS)
WRAPPER(deallocate_async_send, ASYNC_SENDS)

static object_function *const wrappers[LAST_WRAPPED + 1] = {
    [LISTS] = deallocate_list,
    [DICTS] = deallocate_dict,
    [SLICES] = deallocate_slice,
    [CONTEXTS] = deallocate_context,
    [ASYNC_SENDS] = deallocate_async_send,
};

/* The count that closes an old list, or 0 if there is none. */
static int closing_count(enum kind kind)
{
    if (cpython.layout.minor_version >= 13)
        return kind == SLICES ? 0 : COUNT_NEGATIVE;
    return kind == FLOATS || kind == TUPLES ? COUNT_FULL : 0;
}

/* Another tool's wrapper, put over ours, is left in place. */
static void wrap_deallocators(void)
{
    for (enum kind kind = 0; kind <= LAST_WRAPPED; kind++) {
        object_function *_Atomic *slot = dealloc_slot(type_of(kind));
        object_function *present = *slot;
        if (closing_count(kind) || present == wrappers[kind])
            continue;
        if (deallocators[kind].type != type_of(kind)) {
            deallocators[kind].real = present;
            deallocators[kind].type = type_of(kind);
        }
        if (present == deallocators[kind].real)
            *slot = deallocators[kind].wanted = wrappers[kind];
    }
}

void python_free_lists_unwrap(void)
{
    python_free_keys_count = &zero;
    for (enum kind kind = 0; kind <= LAST_WRAPPED; kind++) {
        object_function *wrapper = wrappers[kind], *real = deallocators[kind].real;
        deallocators[kind].wanted = real;
        atomic_compare_exchange_strong(dealloc_slot(type_of(kind)), &wrapper, real);
    }
}

/* The allocator may watch the main interpreter's count directly. Another's could be freed under it,
 * so with several interpreters it is sent to look for the caller's list each time. */
static void watch_keys(char *interpreter)
{
    bool is_alone = cpython.PyInterpreterState_Head() == cpython.PyInterpreterState_Main();
    if (!closing_count(DICT_KEYS))
        python_free_keys_count = is_alone ? old_list(interpreter, DICT_KEYS).count : &nonzero;
}

static void set_old_lists(char *interpreter, bool is_closing)
{
    for (enum kind kind = 0; kind < KINDS; kind++) {
        struct old_list list = old_list(interpreter, kind);
        for (int i = 0; i < (kind == TUPLES ? TUPLE_SIZES : 1); i++, list.items++, list.count++) {
            empty_old_list(list);
            if (closing_count(kind))
                *list.count = is_closing ? closing_count(kind) : 0;
        }
    }
}

static struct uniform_list *uniform_lists(char *interpreter)
{
    return (struct uniform_list *)(interpreter + floats_offset);
}

static void empty_uniform_list(struct uniform_list *list, bool holds_keys)
{
    for (char *object; (object = list->head);) {
        list->head = (char *)py_pointer_at(object, 0);
        if (holds_keys) {
            cpython.PyMem_Free(object);
        } else {
            void *type = (void *)py_pointer_at(object, PY_OBJECT_TYPE);
            free_object(object);
            cpython.Py_DecRef(type);
        }
    }
}

static void set_uniform_lists(char *interpreter, bool is_closing)
{
    const struct py_layout *layout = &cpython.layout;
    struct uniform_list *lists = uniform_lists(interpreter);
    for (unsigned i = 0; i < layout->free_lists; i++) {
        if (layout->scratch_free_lists >> i & 1)
            continue;
        empty_uniform_list(&lists[i], i == layout->keys_free_list);
        lists[i].count = is_closing ? COUNT_NEGATIVE : 0;
    }
}

static void set_lists(char *interpreter, bool is_closing)
{
    if (cpython.layout.free_lists)
        set_uniform_lists(interpreter, is_closing);
    else
        set_old_lists(interpreter, is_closing);
}

/* Python resets all its lists together, so that of floats speaks for the rest. */
static bool are_closed(char *interpreter)
{
    if (cpython.layout.free_lists)
        return uniform_lists(interpreter)->count == COUNT_NEGATIVE;
    return *old_list(interpreter, FLOATS).count == closing_count(FLOATS);
}

/* The head is the word that points to each of two floats in turn, as they die. */
static size_t find_floats(const char *interpreter)
{
    enum { MARGIN = 4096 };
    size_t end = cpython.layout.float_free_list + MARGIN, offset = 0;
    void *first = cpython.PyFloat_FromDouble(1), *second = cpython.PyFloat_FromDouble(2);
    cpython.Py_DecRef(first);
    cpython.Py_DecRef(second);
    for (size_t at = 0; first && second && !offset && at < end; at += sizeof first) {
        if (py_pointer_at(interpreter, at) != second)
            continue;
        void *again = cpython.PyFloat_FromDouble(2);
        offset = py_pointer_at(interpreter, at) == first ? at : 0;
        cpython.Py_DecRef(again);
    }
    return offset;
}

/* If the farthest list is in its place, so are those between. */
static bool last_list_is_at(const char *floats)
{
    const struct py_layout *layout = &cpython.layout;
    size_t head = layout->free_lists ? (layout->free_lists - 1) * sizeof(struct uniform_list)
                                     : (size_t)places[layout->minor_version - 11][CONTEXTS].items;
    void *object = layout->free_lists ? cpython.PyMethod_New(cpython.none, cpython.none)
                                      : cpython.PyContext_New();
    cpython.Py_DecRef(object);
    return object && py_pointer_at(floats, head) == object;
}

static bool find_lists(char *interpreter)
{
    if (searched_version == cpython.version)
        return floats_offset != 0;
    struct py_saved_state saved = cpython_save_state();
    size_t offset = find_floats(interpreter);
    offset = offset && last_list_is_at(interpreter + offset) ? offset : 0;
    cpython_restore_state(saved);
    if (searched_version != cpython.version) {
        floats_offset = offset;
        searched_version = cpython.version;
    }
    return floats_offset != 0;
}

bool python_free_lists_close(char *interpreter)
{
    if (!find_lists(interpreter))
        return false;
    if (!are_closed(interpreter))
        set_lists(interpreter, true);
    if (!cpython.layout.free_lists) {
        wrap_deallocators();
        watch_keys(interpreter);
    }
    return true;
}

void python_free_lists_open(char *interpreter)
{
    if (searched_version == cpython.version && floats_offset)
        set_lists(interpreter, false);
}
