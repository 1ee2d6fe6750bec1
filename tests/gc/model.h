/* A random graph in the heap, with a shadow of it in malloc's memory.
 *
 * Each thread has a model, and changes only the nodes that it made. Threads swap nodes through
 * shared handles, so their graphs are entangled and workers race to reach the same objects.
 */
#ifndef TESTS_GC_MODEL_H
#define TESTS_GC_MODEL_H

#include "tests/gc/support.h"

enum { MODEL_ROOTS = 32, MODEL_MAILBOXES = 4 };

struct model {
    uint64_t random;
    size_t large_one_in; /* of new nodes; 0 for none */
    struct node *roots[MODEL_ROOTS];
    struct shadow *shadow_roots[MODEL_ROOTS];
    struct shadow *shadows;
    unsigned checks;
    unsigned refusals; /* allocations that failed */
    bool conservative; /* nodes may be left to the C stack for a while */
    bool shares;
    bool finalizes; /* the first root's node */
    bool excused;   /* a finaliser could not be cancelled, for want of memory */
    bool asleep;    /* its scanner */
};

/* Half the roots are rooted variables, and a scanner gives the rest. Returns false if memory is
 * short. */
bool model_open(struct model *model, uint64_t seed);
void model_close(struct model *model);
/* When no thread has a use for any model's nodes. */
void model_free(struct model *model);

void model_open_mailboxes(void);
void model_close_mailboxes(void);

/* Makes random changes, and compares the graph with its shadow now and then. */
void model_run(struct model *model, unsigned steps);

/* Compares, and returns the words that the roots reach within this model's own nodes. */
size_t model_check(struct model *model);

#endif
