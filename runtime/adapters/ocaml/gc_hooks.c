/* The runtime nests its hooks both ways. A domain that waits for others in a minor collection does
 * slices meanwhile: those are not reported. A slice may be interrupted by a minor collection: that
 * is reported, and its time is not counted again as the slice's.
 */
#include "runtime/adapters/ocaml/gc_hooks.h"

#include "runtime/adapters/ocaml/caml.h"
#include "runtime/adapters/ocaml/counters.h"

#define SDT_PROVIDER camlgc
#include "runtime/source/pauses.h"

/* Owned by the thread that holds the domain. */
struct domain_pauses {
    struct camlgc_counters at_minor; /* when the latest minor collection began */
    struct timed_pause minor, slice;
    unsigned slice_depth;
};

static struct domain_pauses domains[CAMLGC_MAX_DOMAINS];
static _Atomic uint64_t slices;
static const struct sink *pause_sink;

/* A program that links camlgc.o may get the preloaded library too, and a script would then see each
 * collection twice. The loader makes one variable of the two, and the program's copy of this file,
 * whose constructor runs last, leaves its own address there. */
__attribute__((visibility("default"))) const void *memgc_camlgc_prober;

/* In OCaml 5 the figure is too slow to read for nobody. */
static uint64_t traced_heap_words(void)
{
    bool is_traced = probe_minor_collection__return_enabled() ||
                     probe_major_slice__entry_enabled() || probe_major_slice__return_enabled();
    return is_traced ? camlgc_heap().words : 0;
}

static struct timed_pause new_pause(enum sink_pause_kind kind, uint64_t sequence)
{
    return (struct timed_pause){.sink = pause_sink,
                                .heap_words = traced_heap_words,
                                .skips_probes = memgc_camlgc_prober != domains,
                                .kind = kind,
                                .sequence = sequence};
}

static void minor_begins(struct domain_pauses *domain)
{
    struct camlgc_counters now = camlgc_counters();
    domain->minor = new_pause(SINK_PAUSE_MINOR, now.minor_sequence);
    domain->minor.allocated_words = now.allocated_words;
    if (domain->at_minor.domain_id == now.domain_id)
        domain->minor.allocated_words -= domain->at_minor.allocated_words;
    domain->at_minor = now;
    if (domain->slice_depth > 0)
        domain->minor.sink = NULL;
    pause_begin(&domain->minor);
}

static void minor_ends(struct domain_pauses *domain)
{
    struct timed_pause *minor = &domain->minor;
    if (minor->start_ns == 0)
        return;
    minor->promoted_words = camlgc_counters().promoted_words - domain->at_minor.promoted_words;
    uint64_t duration_ns = pause_end(minor);
    if (domain->slice_depth > 0) {
        domain->slice.nested_ns += duration_ns;
        domain->slice.promoted_words += minor->promoted_words;
    }
}

static void slice_begins(struct domain_pauses *domain)
{
    if (domain->minor.start_ns != 0 || domain->slice_depth++ > 0)
        return;
    domain->slice = new_pause(SINK_PAUSE_SLICE, ++slices);
    pause_begin(&domain->slice);
}

static void slice_ends(struct domain_pauses *domain)
{
    if (domain->minor.start_ns == 0 && domain->slice_depth > 0 && --domain->slice_depth == 0)
        pause_end(&domain->slice);
}

/* Defines a hook. It goes on to the one that was set before, perhaps by another copy of this file.
 */
#define HOOK(handler)                    \
    static caml_hook after_##handler;    \
    static void handler##_hook(void)     \
    {                                    \
        int slot = camlgc_domain_slot(); \
        if (slot >= 0)                   \
            handler(&domains[slot]);     \
        if (after_##handler)             \
            after_##handler();           \
    }

HOOK(minor_begins)
HOOK(minor_ends)
HOOK(slice_begins)
HOOK(slice_ends)

bool camlgc_has_hooks(void)
{
    return &caml_minor_gc_begin_hook && caml_gc_minor_words_unboxed;
}

void camlgc_report_to(const struct sink *sink)
{
    pause_sink = sink;
}

__attribute__((constructor)) static void set_hooks(void)
{
    if (!camlgc_has_hooks())
        return;
    memgc_camlgc_prober = domains;
    after_minor_begins = caml_minor_gc_begin_hook;
    after_minor_ends = caml_minor_gc_end_hook;
    after_slice_begins = caml_major_slice_begin_hook;
    after_slice_ends = caml_major_slice_end_hook;
    caml_minor_gc_begin_hook = minor_begins_hook;
    caml_minor_gc_end_hook = minor_ends_hook;
    caml_major_slice_begin_hook = slice_begins_hook;
    caml_major_slice_end_hook = slice_ends_hook;
}
