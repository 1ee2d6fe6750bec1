/* The runtime nests its hooks both ways. A domain that waits for others in a minor collection does
 * slices meanwhile: those are not reported. A slice may be interrupted by a minor collection: that
 * is reported, and its time is not counted again as the slice's.
 */
#include "runtime/adapters/ocaml/collections.h"

#include "base/clock.h"
#include "runtime/adapters/ocaml/caml.h"
#include "runtime/adapters/ocaml/counters.h"

#define SDT_PROVIDER camlgc
#include "sdt/probes.h"

/* Owned by the thread that holds the domain. */
struct domain {
    struct camlgc_counters at_minor; /* when the latest minor collection began */
    uint64_t minor_allocated_words;
    uint64_t minor_start_ns; /* 0 outside a minor collection */

    unsigned slice_depth;
    uint64_t slice_start_ns;
    uint64_t slice_sequence;
    uint64_t nested_ns; /* of the minor collections in this slice */
    uint64_t nested_promoted_words;
};

static struct domain domains[CAMLGC_MAX_DOMAINS];
static _Atomic uint64_t slices;
static const struct camlgc_listener *listening;

/* A program that links camlgc.o may get the preloaded library too, and a script would then see each
 * collection twice. The loader makes one variable of the two, and the program's copy of this file,
 * whose constructor runs last, leaves its own address there. */
__attribute__((visibility("default"))) const void *memgc_camlgc_prober;

static bool fires_probes(void)
{
    return memgc_camlgc_prober == domains;
}

static void tell_pause_ends(int slot, struct sink_pause pause)
{
    pause.size = sizeof pause;
    if (listening)
        listening->pause_ends(slot, &pause);
}

static void minor_begins(struct domain *domain, int slot)
{
    struct camlgc_counters now = camlgc_counters();
    domain->minor_allocated_words = now.allocated_words;
    if (domain->at_minor.domain_id == now.domain_id)
        domain->minor_allocated_words -= domain->at_minor.allocated_words;
    domain->at_minor = now;

    if (listening && domain->slice_depth == 0)
        listening->pause_begins(slot);
    if (fires_probes())
        probe_minor_collection__entry(domain->minor_allocated_words, now.minor_sequence, "unknown");
    domain->minor_start_ns = monotonic_ns();
}

static void minor_ends(struct domain *domain, int slot)
{
    if (domain->minor_start_ns == 0)
        return;
    struct sink_pause pause = {
        .kind = SINK_PAUSE_MINOR,
        .start_ns = domain->minor_start_ns,
        .duration_ns = monotonic_ns() - domain->minor_start_ns,
        .promoted_words = camlgc_counters().promoted_words - domain->at_minor.promoted_words,
    };
    domain->minor_start_ns = 0;

    if (probe_minor_collection__return_enabled() && fires_probes())
        probe_minor_collection__return(pause.promoted_words, pause.duration_ns,
                                       domain->minor_allocated_words, camlgc_heap().words,
                                       domain->at_minor.minor_sequence);
    if (domain->slice_depth == 0) {
        tell_pause_ends(slot, pause);
    } else {
        domain->nested_ns += pause.duration_ns;
        domain->nested_promoted_words += pause.promoted_words;
    }
}

static void slice_begins(struct domain *domain, int slot)
{
    if (domain->minor_start_ns != 0 || domain->slice_depth++ > 0)
        return;
    domain->slice_sequence = ++slices;
    domain->nested_ns = 0;
    domain->nested_promoted_words = 0;

    if (listening)
        listening->pause_begins(slot);
    if (probe_major_slice__entry_enabled() && fires_probes())
        probe_major_slice__entry(camlgc_heap().words, domain->slice_sequence);
    domain->slice_start_ns = monotonic_ns();
}

static void slice_ends(struct domain *domain, int slot)
{
    if (domain->minor_start_ns != 0 || domain->slice_depth == 0 || --domain->slice_depth > 0)
        return;
    struct sink_pause pause = {
        .kind = SINK_PAUSE_SLICE,
        .start_ns = domain->slice_start_ns,
        .duration_ns = monotonic_ns() - domain->slice_start_ns,
        .promoted_words = domain->nested_promoted_words,
    };
    if (probe_major_slice__return_enabled() && fires_probes())
        probe_major_slice__return(0, pause.duration_ns - domain->nested_ns, camlgc_heap().words,
                                  domain->slice_sequence);
    tell_pause_ends(slot, pause);
}

/* Hooks that were set before ours, perhaps by another copy of this file. */
static caml_hook next_minor_begin;
static caml_hook next_minor_end;
static caml_hook next_slice_begin;
static caml_hook next_slice_end;

static void run_hook(void (*ours)(struct domain *domain, int slot), caml_hook next)
{
    int slot = camlgc_domain_slot();
    if (slot >= 0)
        ours(&domains[slot], slot);
    if (next)
        next();
}

static void on_minor_begin(void)
{
    run_hook(minor_begins, next_minor_begin);
}

static void on_minor_end(void)
{
    run_hook(minor_ends, next_minor_end);
}

static void on_slice_begin(void)
{
    run_hook(slice_begins, next_slice_begin);
}

static void on_slice_end(void)
{
    run_hook(slice_ends, next_slice_end);
}

bool camlgc_has_hooks(void)
{
    return &caml_minor_gc_begin_hook && caml_gc_minor_words_unboxed;
}

void camlgc_listen(const struct camlgc_listener *listener)
{
    listening = listener;
}

__attribute__((constructor)) static void set_hooks(void)
{
    if (!camlgc_has_hooks())
        return;
    memgc_camlgc_prober = domains;
    next_minor_begin = caml_minor_gc_begin_hook;
    next_minor_end = caml_minor_gc_end_hook;
    next_slice_begin = caml_major_slice_begin_hook;
    next_slice_end = caml_major_slice_end_hook;
    caml_minor_gc_begin_hook = on_minor_begin;
    caml_minor_gc_end_hook = on_minor_end;
    caml_major_slice_begin_hook = on_slice_begin;
    caml_major_slice_end_hook = on_slice_end;
}
