/* Puts interpreters' frames into every native stack of the process, whichever source asks.
 *
 * They are merged by stack address, so an interpreter needs no symbols. Its frames come in
 * groups, each run by one call of its evaluation loop. A group takes the place of the native frame
 * that holds its anchor, which is any address in that call's part of the C stack.
 * Several interpreters are merged one after another, so each may call into any other.
 */
#ifndef RUNTIME_PRODUCER_INTERPRETER_H
#define RUNTIME_PRODUCER_INTERPRETER_H

#include "runtime/producer/producer.h"

#include <stdatomic.h>

/* Everything is innermost first, and each array has room for PRODUCER_MAX_DEPTH. */
struct stack_merge {
    uintptr_t *entries;        /* return addresses, and keys with PLACE_KEY */
    uintptr_t *stack_pointers; /* where each entry's frame begins */
    size_t depth;
    bool cut; /* outer entries are missing */

    /* Of the interpreter that is being merged. */
    uintptr_t key_salt; /* keeps its keys apart from those of others */
    size_t next;        /* the entries before this are inside its next group */
    uintptr_t *group;   /* the keys that have no anchor yet */
    size_t group_depth;
};

/* Adds a frame, by a key that is below 2^62 and means one location for the life of the process. */
void memgc_merge_key(struct stack_merge *merge, uintptr_t key);
/* Ends a group. If no native frame holds the anchor, the group goes outside them all. */
void memgc_merge_anchor(struct stack_merge *merge, uintptr_t anchor);
/* Ends one interpreter's walk. */
void memgc_merge_finish(struct stack_merge *merge);

enum { INTERPRETED_NAME_BYTES = 256 };

struct interpreted_frame {
    char function[INTERPRETED_NAME_BYTES];
    char file[INTERPRETED_NAME_BYTES];
    uint32_t line;
};

/* Both functions are about the calling thread. Neither may call the sink. */
struct producer_interpreter {
    const char *name; /* the text of FACT_INTERPRETER */
    void (*walk)(struct stack_merge *merge, bool in_handler);
    /* Returns false if the key is no longer on the stack. */
    bool (*describe)(uintptr_t key, bool in_handler, struct interpreted_frame *described);

    /* The producer's, and zeros at first. */
    atomic_bool is_active;
    _Atomic uint16_t number;  /* from 1, in the order of their first activation */
    atomic_uint announced_in; /* the latest trace that has its fact */
    struct producer_interpreter *_Atomic next;
};

/* Starts or stops merging an interpreter's frames. It is not copied, and must last for good. */
void memgc_producer_set_interpreter(struct producer_interpreter *interpreter, bool is_active);

#endif
