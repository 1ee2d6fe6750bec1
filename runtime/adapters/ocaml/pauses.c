/* A trace blames a pause on the promotions that come before it, but Memprof tells of promotions and
 * deaths only at the next safe point, all in one run. So a pause that promoted is held back until
 * the first event after that run. Readers expect pauses in order, so later ones wait behind it.
 */
#include "runtime/adapters/ocaml/ocaml.h"

#include "runtime/adapters/ocaml/caml.h"
#include "runtime/adapters/ocaml/collections.h"
#include "runtime/adapters/ocaml/counters.h"
#include "runtime/producer/adapter.h"

#include <stdatomic.h>

enum { USAGE_INTERVAL_NS = 20 * 1000 * 1000, MAX_HELD = 8 };

/* Owned by the thread that holds the domain. At exit another may take the pauses, by `count`. */
struct held {
    struct sink_pause pauses[MAX_HELD];
    atomic_size_t count;
    bool callbacks_ran;
};

static struct held held[CAMLGC_MAX_DOMAINS];
static atomic_bool expecting_callbacks;
static const struct sink *sink;
static caml_hook next_domain_ends;
static THREAD_LOCAL bool domain_is_ending;

static void let_go(struct held *domain)
{
    size_t count = atomic_exchange(&domain->count, 0);
    for (size_t i = 0; i < count; i++)
        sink->pause(&domain->pauses[i]);
    domain->callbacks_ran = false;
}

/* The malloc adapter reports what the heap has from malloc as held, but cannot see into it. */
static void report_usage(uint64_t now_ns)
{
    static _Atomic uint64_t due_ns;
    if (now_ns < due_ns || sink->rate() == 0)
        return;
    due_ns = now_ns + USAGE_INTERVAL_NS;
    struct camlgc_heap heap = camlgc_heap();
    sink->usage(&(struct sink_usage){
        .size = sizeof(struct sink_usage),
        .owner = held,
        .held_bytes = heap.mapped_words * sizeof(caml_value),
        .free_bytes = heap.free_words * sizeof(caml_value),
    });
}

static void pause_begins(int slot)
{
    if (held[slot].callbacks_ran)
        let_go(&held[slot]);
    sink->collecting(true);
}

static void pause_ends(int slot, const struct sink_pause *pause)
{
    struct held *domain = &held[slot];
    sink->collecting(false);
    if (pause->promoted_words > 0)
        let_go(domain);
    domain->pauses[domain->count] = *pause;
    if (++domain->count == MAX_HELD || domain->pauses[0].promoted_words == 0 || domain_is_ending ||
        !expecting_callbacks)
        let_go(domain);
    report_usage(pause->start_ns);
}

void ocaml_pauses_expect_callbacks(bool expected)
{
    expecting_callbacks = expected;
}

void ocaml_pauses_note_fate(void)
{
    int slot = camlgc_domain_slot();
    if (slot >= 0)
        held[slot].callbacks_ran = true;
}

void ocaml_pauses_note_allocation(void)
{
    int slot = camlgc_domain_slot();
    if (slot >= 0 && held[slot].callbacks_ran)
        let_go(&held[slot]);
}

/* More collections follow, but no more callbacks. */
static void domain_ends(void)
{
    domain_is_ending = true;
    if (next_domain_ends)
        next_domain_ends();
}

/* They are the parent's to report. */
static void forget_held(void)
{
    for (int slot = 0; slot < CAMLGC_MAX_DOMAINS; slot++)
        held[slot].count = 0;
}

__attribute__((destructor)) static void let_all_go(void)
{
    for (int slot = 0; sink && slot < CAMLGC_MAX_DOMAINS; slot++)
        let_go(&held[slot]);
}

void ocaml_pauses_start(void)
{
    static const struct camlgc_listener listener = {pause_begins, pause_ends};
    static const struct producer_fork_hooks fork_hooks = {.child = forget_held};
    sink = memgc_record_sink();
    camlgc_listen(&listener);
    memgc_producer_watch_forks(&fork_hooks);
    if (&caml_domain_terminated_hook) {
        next_domain_ends = caml_domain_terminated_hook;
        caml_domain_terminated_hook = domain_ends;
    }
}
