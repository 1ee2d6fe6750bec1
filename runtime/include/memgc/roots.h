/* Roots keep objects alive, and follow them when they move. There are three kinds: local variables
 * in a scope, handles for what outlives a function, and scanners for a structure such as an
 * interpreter's stack. Nothing here collects.
 *
 * The name of a handle or a scanner is shown by `memgc why`. It is not copied.
 */
#ifndef MEMGC_ROOTS_H
#define MEMGC_ROOTS_H

#include <memgc/mutator.h>

/* A depth of the mutator's stack of rooted variables. */
typedef struct memgc_scope_ *memgc_scope;

MEMGC_INLINE_ memgc_scope memgc_scope_open(struct memgc_mutator *mutator)
{
    return (memgc_scope)mutator->roots_top_;
}

/* Forgets every variable rooted since `scope` was opened, in inner scopes too. So after a longjmp
 * or an exception it is enough to close the outermost scope that was left. */
MEMGC_INLINE_ void memgc_scope_close(struct memgc_mutator *mutator, memgc_scope scope)
{
    mutator->roots_top_ = (void **)scope;
}

MEMGC_API_ __attribute__((noreturn)) void memgc_roots_full_(void);

/* Roots the variable at this address until the scope is closed. It must hold a reference, if only
 * NULL, at each collection, and is assigned to like any other. */
MEMGC_INLINE_ void memgc_root(struct memgc_mutator *mutator, void *variable)
{
    if (!MEMGC_LIKELY_(mutator->roots_top_ != mutator->roots_end_))
        memgc_roots_full_();
    *mutator->roots_top_++ = variable;
}

/* The rooted variables of a coroutine that has a C stack of its own. While it is suspended they
 * cost minor collections nothing, and may be read but not assigned to. */
struct memgc_stack;

/* `c_stack` is the lowest address of the coroutine's C stack. Returns NULL if memory is short. */
MEMGC_API_ struct memgc_stack *memgc_stack_new(struct memgc_mutator *mutator, const char *name,
                                               void *c_stack, size_t c_stack_bytes);
/* Makes scopes and memgc_root() work on `stack`, or on the thread's own if that is NULL. Call it
 * just before each switch of C stacks. A suspended coroutine may go on in another thread. */
MEMGC_API_ void memgc_stack_switch(struct memgc_mutator *mutator, struct memgc_stack *stack);
/* Frees a stack that is not running, open scopes and all. This may read its variables, so free the
 * C stack afterwards. `stack` may be NULL. */
MEMGC_API_ void memgc_stack_free(struct memgc_mutator *mutator, struct memgc_stack *stack);

/* A root that any attached thread may use. Handles cost a minor collection nothing. */
struct memgc_handle;

/* Returns NULL if memory is short. */
MEMGC_API_ struct memgc_handle *memgc_handle_new(struct memgc_mutator *mutator, const char *name,
                                                 void *object);
MEMGC_API_ void *memgc_handle_get(const struct memgc_handle *handle);
MEMGC_API_ void memgc_handle_set(struct memgc_mutator *mutator, struct memgc_handle *handle,
                                 void *object);
/* `handle` may be NULL. */
MEMGC_API_ void memgc_handle_free(struct memgc_mutator *mutator, struct memgc_handle *handle);

struct memgc_visitor;

/* A scanner passes each of its references to memgc_visit(), and does nothing else with the heap.
 * It runs on any thread, while all are stopped, and at exit if the program is being recorded. */
typedef void memgc_scanner(struct memgc_visitor *visitor, void *context);

/* `slots` is the address of `count` references in a row. */
MEMGC_API_ void memgc_visit(struct memgc_visitor *visitor, void *slots, size_t count);
/* The same for a type's trace function. `memgc why` shows `name`, which is not copied. */
MEMGC_API_ void memgc_visit_field(struct memgc_visitor *visitor, const char *name, void *slots,
                                  size_t count);

/* Returns 0 or -ENOMEM. */
MEMGC_API_ int memgc_scanner_add(struct memgc_mutator *mutator, const char *name,
                                 memgc_scanner *scan, void *context);
/* Returns 0, or -ENOENT if no scanner was added with this function and context. */
MEMGC_API_ int memgc_scanner_remove(struct memgc_mutator *mutator, memgc_scanner *scan,
                                    void *context);

/* Promises that the scanner will pass the same references, unassigned, until it is woken. It then
 * costs minor collections nothing. The program may still read them. Waking or removing a scanner
 * that sleeps may call it, on this thread, so do that first and change its data afterwards.
 * Both return 0 or -ENOENT, and neither nests. */
MEMGC_API_ int memgc_scanner_sleep(struct memgc_mutator *mutator, memgc_scanner *scan,
                                   void *context);
MEMGC_API_ int memgc_scanner_wake(struct memgc_mutator *mutator, memgc_scanner *scan,
                                  void *context);

#endif
