/* What memgc uses of OCaml's runtime, declared here so that one build serves every version.
 *
 * All the symbols are weak. In a program of another kind they are null, and in an OCaml program
 * the ones that are there tell the version.
 */
#ifndef RUNTIME_ADAPTERS_OCAML_CAML_H
#define RUNTIME_ADAPTERS_OCAML_CAML_H

#include <stdint.h>

#define CAML_WEAK extern __attribute__((weak, visibility("default")))

/* An integer with its low bit set, or the address of the first field of a block. */
typedef uintptr_t caml_value;

/* A hook must not allocate on OCaml's heap, or call OCaml. */
typedef void (*caml_hook)(void);

/* Since 4.04. */
CAML_WEAK caml_hook caml_minor_gc_begin_hook;
CAML_WEAK caml_hook caml_minor_gc_end_hook;
CAML_WEAK caml_hook caml_major_slice_begin_hook;
CAML_WEAK caml_hook caml_major_slice_end_hook;
CAML_WEAK double caml_gc_minor_words_unboxed(void);

/* In 4.x only. The first is there since 4.10. */
CAML_WEAK uint64_t *Caml_state;
CAML_WEAK uint64_t caml_allocated_words;
CAML_WEAK uint64_t caml_fl_cur_wsz;
CAML_WEAK void caml_memprof_track_young(void);

/* From 4.12 to 5.2. */
CAML_WEAK void caml_memprof_track_custom(void);

/* Since 5.0. */
CAML_WEAK _Thread_local uint64_t *caml_state __attribute__((tls_model("initial-exec")));
CAML_WEAK caml_hook caml_domain_terminated_hook;
CAML_WEAK caml_value caml_ml_domain_id(caml_value unit);
CAML_WEAK void caml_collect_alloc_stats_sample(uint64_t *domain_state, void *stats);
CAML_WEAK void caml_compute_gc_stats(void *stats);

/* Since 5.1. */
CAML_WEAK uint64_t caml_minor_collections_count;

/* Since 5.3, the first 5.x in which Memprof works. */
CAML_WEAK void caml_memprof_sample_young(void);

/* In native code only. */
CAML_WEAK void caml_c_call(void);

/* Wherever Memprof works. */
CAML_WEAK caml_value caml_memprof_start(caml_value rate, caml_value depth, caml_value tracker);
CAML_WEAK caml_value caml_memprof_stop(caml_value unit);
CAML_WEAK void *caml_debuginfo_extract(const void *slot);
CAML_WEAK void *caml_debuginfo_next(void *debuginfo);
CAML_WEAK void caml_debuginfo_location(void *debuginfo, void *location);
CAML_WEAK void caml_register_global_root(caml_value *root);
CAML_WEAK void caml_remove_global_root(caml_value *root);
CAML_WEAK void caml_enter_blocking_section_no_pending(void);
CAML_WEAK void caml_leave_blocking_section(void);
CAML_WEAK void caml_failwith(const char *message) __attribute__((noreturn));

enum { CAML_UNIT = 1, CAML_NONE = 1 };

static inline caml_value caml_of_integer(uint64_t integer)
{
    return integer << 1 | 1;
}

static inline uint64_t caml_to_integer(caml_value value)
{
    return value >> 1;
}

/* The header of a block outside the heap. Its colour tells the collector to leave it alone. */
#define CAML_STATIC_HEADER(fields, tag) ((uint64_t)(fields) << 10 | 3 << 8 | (tag))
enum { CAML_CLOSURE_TAG = 247, CAML_DOUBLE_TAG = 253 };

static inline uint64_t caml_field_count(const caml_value *block)
{
    return block[-1] >> 10;
}

#endif
