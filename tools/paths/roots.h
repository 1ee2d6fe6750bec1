/* Where a search begins: all of a process's memory that is not the heap's, and is not known to be
 * dead. To miss a root would have a live block called lost, so whatever is in doubt is one. */
#ifndef TOOLS_PATHS_ROOTS_H
#define TOOLS_PATHS_ROOTS_H

#include "tools/paths/chain.h"
#include "tools/target/frozen.h"
#include "tools/target/thread_bounds.h"

/* A block is explained by the first rank of roots that reaches it, so the lasting ones come first.
 */
enum root_rank {
    RANK_PROGRAM,
    RANK_LIBRARIES,
    RANK_TLS,
    RANK_STACKS,
    RANK_MAPPINGS,
    RANK_DOUBTFUL,
    ROOT_RANKS
};

/* Words that are roots of one kind: those in `span`, or else `values`. */
struct root_group {
    enum root_kind kind;
    enum root_rank rank;
    const struct heap_thread *thread; /* or NULL */
    struct span span;
    const uint64_t *values;
    size_t value_count;
};

/* Zeros at first. */
struct roots {
    struct root_group *groups;
    size_t count, capacity;
};

/* What a process's memory is, whichever heap is searched. */
struct territory {
    struct frozen *frozen;
    struct heap_thread *threads;
    size_t thread_count;
    struct module_data {
        struct span module; /* all its segments */
        struct span data;
        bool is_program;
    } * modules;
    size_t module_count, module_capacity;
    struct spans known; /* modules' data, and threads' stacks and TLS */
    struct spans dead;  /* stack that is not in use, and memgc's own tables */
};

/* Set `frozen`, the threads and what is known to be `dead`. This finds the rest. */
void territory_survey(struct territory *territory, uint64_t program_address);
/* The writable data of the module that holds an address; there may be several pieces. Begin with
 * NULL. */
const struct module_data *territory_next_data(const struct territory *territory, uint64_t address,
                                              const struct module_data *previous);
void territory_free(struct territory *territory);

void roots_add(struct roots *roots, struct root_group group);
/* Adds globals, TLS, stacks and registers, less what is in `own`, which is the allocator's. The
 * globals of the module that holds `doubtful` come last. */
void roots_add_variables(struct roots *roots, struct territory *territory, const struct spans *own,
                         uint64_t doubtful);
/* Adds all other memory that is not in `own`. */
void roots_add_mappings(struct roots *roots, struct territory *territory, const struct spans *own);
void roots_free(struct roots *roots);

#endif
