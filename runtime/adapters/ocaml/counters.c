#include "runtime/adapters/ocaml/counters.h"

#include "runtime/adapters/ocaml/caml.h"

#include <stdatomic.h>

/* From 4.12 to 4.14: the runtime's state from its 37th word on. */
enum { STATS_4_WORD = 37 };

struct stats_4 {
    double minor_words;
    double promoted_words;
    double major_words;
    uint64_t minor_collections;
    uint64_t major_collections;
    uint64_t heap_words;
};

/* Since 5.1: the word of a domain's state that counts what the major heap has gained since the
 * last slice, and the runtime's struct gc_stats. */
enum { RECENT_WORDS_5_WORD = 16 };

struct stats_5 {
    uint64_t minor_words;
    uint64_t promoted_words;
    uint64_t major_words;
    uint64_t forced_major_collections;
    uint64_t pool_words;
    uint64_t pool_max_words;
    uint64_t pool_live_words;
    uint64_t pool_live_blocks;
    uint64_t pool_fragment_words;
    uint64_t large_words;
    uint64_t room_for_later_versions[32];
};

static const struct stats_4 *stats_4(void)
{
    return (const struct stats_4 *)(Caml_state + STATS_4_WORD);
}

static bool has_stats_4(void)
{
    return &Caml_state && caml_memprof_track_custom;
}

static bool has_stats_5(void)
{
    return &caml_minor_collections_count && caml_collect_alloc_stats_sample &&
           caml_compute_gc_stats;
}

bool camlgc_counters_known(void)
{
    return has_stats_4() || has_stats_5();
}

struct camlgc_counters camlgc_counters(void)
{
    struct camlgc_counters counters = {.allocated_words = caml_gc_minor_words_unboxed()};
    if (caml_ml_domain_id)
        counters.domain_id = caml_to_integer(caml_ml_domain_id(CAML_UNIT));

    uint64_t major_words = 0;
    if (has_stats_4()) {
        major_words = (uint64_t)stats_4()->major_words + caml_allocated_words;
        counters.promoted_words = stats_4()->promoted_words;
        counters.minor_sequence = stats_4()->minor_collections + 1;
    } else if (has_stats_5()) {
        struct stats_5 stats;
        caml_collect_alloc_stats_sample(caml_state, &stats);
        major_words = stats.major_words + caml_state[RECENT_WORDS_5_WORD];
        counters.promoted_words = stats.promoted_words;
        counters.minor_sequence = caml_minor_collections_count;
    }
    counters.allocated_words += major_words - counters.promoted_words;
    return counters;
}

struct camlgc_heap camlgc_heap(void)
{
    if (has_stats_4())
        return (struct camlgc_heap){.words = stats_4()->heap_words, .free_words = caml_fl_cur_wsz};
    if (!has_stats_5())
        return (struct camlgc_heap){0};

    struct stats_5 stats;
    caml_compute_gc_stats(&stats);
    /* Other domains may be updating their figures, so these need not agree. */
    uint64_t used_words = stats.pool_live_words + stats.pool_fragment_words;
    return (struct camlgc_heap){
        .words = stats.pool_words + stats.large_words,
        .free_words = stats.pool_words > used_words ? stats.pool_words - used_words : 0,
        .mapped_words = stats.pool_words,
    };
}

/* The runtime never frees a domain's state, but hands it on to a later domain. */
int camlgc_domain_slot(void)
{
    static uint64_t *_Atomic states[CAMLGC_MAX_DOMAINS];
    if (!caml_ml_domain_id)
        return 0;
    for (int slot = 0; slot < CAMLGC_MAX_DOMAINS; slot++) {
        uint64_t *owner = states[slot];
        if (owner == caml_state ||
            (!owner && atomic_compare_exchange_strong(&states[slot], &owner, caml_state)))
            return slot;
    }
    return -1;
}
