/* The runtime's own counters, whatever its version. Only a thread that holds a domain may call
 * these, as it does in a hook. A figure that the version does not give is 0.
 */
#ifndef RUNTIME_ADAPTERS_OCAML_COUNTERS_H
#define RUNTIME_ADAPTERS_OCAML_COUNTERS_H

#include <stdbool.h>
#include <stdint.h>

enum { CAMLGC_MAX_DOMAINS = 128 };

struct camlgc_counters {
    /* Of the calling domain, since it began. */
    uint64_t allocated_words; /* in either heap, promotions aside */
    uint64_t promoted_words;
    uint64_t domain_id; /* never used twice */

    uint64_t minor_sequence; /* in a hook that begins a minor collection, its number from 1 */
};

/* The major heap of all domains. */
struct camlgc_heap {
    uint64_t words;
    uint64_t free_words;
    uint64_t mapped_words; /* the part that does not come from malloc */
};

/* Whether all the figures are known. Any thread may ask. */
bool camlgc_counters_known(void);

struct camlgc_counters camlgc_counters(void);

/* In OCaml 5 this costs some thousands of instructions. */
struct camlgc_heap camlgc_heap(void);

/* A small number that no other running domain has, or -1 if there are too many. */
int camlgc_domain_slot(void);

#endif
