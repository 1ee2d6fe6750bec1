/* A trace blames a pause on the promotions that come before it, but Memprof tells of promotions
 * only once the collection is over, all in one run. So a minor pause is held back until the first
 * event after that run, or else until the next minor collection or the end of its domain.
 */
#include "runtime/adapters/ocaml/pauses.h"

#include "runtime/adapters/ocaml/caml.h"
#include "runtime/adapters/ocaml/collections.h"
#include "runtime/adapters/ocaml/counters.h"
#include "runtime/record/adapter.h"

#include <stdatomic.h>

enum { USAGE_INTERVAL_NS = 20 * 1000 * 1000 };

/* Owned by the thread that holds the domain. At exit another may take the pause, by `full`. */
struct held {
    struct sink_pause pause;
    atomic_bool full;
    bool promotions_came;
};

static struct held held[CAMLGC_MAX_DOMAINS];
static const struct sink *sink;
static caml_hook next_domain_ends;
static THREAD_LOCAL bool domain_is_ending;

static void let_go(struct held *slot)
{
    if (atomic_exchange(&slot->full, false))
        sink->pause(&slot->pause);
    slot->promotions_came = false;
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

static void pause_begins(int slot, enum sink_pause_kind kind)
{
    if (kind == SINK_PAUSE_MINOR || held[slot].promotions_came)
        let_go(&held[slot]);
    sink->collecting(true);
}

static void pause_ends(int slot, const struct sink_pause *pause)
{
    sink->collecting(false);
    if (pause->kind == SINK_PAUSE_MINOR && pause->promoted_words > 0 && !domain_is_ending) {
        held[slot].pause = *pause;
        held[slot].full = true;
    } else {
        sink->pause(pause);
    }
    report_usage(pause->start_ns);
}

void ocaml_pauses_note_promotion(void)
{
    int slot = camlgc_domain_slot();
    if (slot >= 0)
        held[slot].promotions_came = true;
}

void ocaml_pauses_note_allocation(void)
{
    int slot = camlgc_domain_slot();
    if (slot >= 0 && held[slot].promotions_came)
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
        held[slot].full = false;
}

__attribute__((destructor)) static void let_all_go(void)
{
    for (int slot = 0; sink && slot < CAMLGC_MAX_DOMAINS; slot++)
        let_go(&held[slot]);
}

void ocaml_pauses_start(void)
{
    static const struct camlgc_listener listener = {pause_begins, pause_ends};
    static const struct recorder_fork_hooks fork_hooks = {.child = forget_held};
    sink = memgc_record_sink();
    camlgc_listen(&listener);
    memgc_recorder_watch_forks(&fork_hooks);
    if (&caml_domain_terminated_hook) {
        next_domain_ends = caml_domain_terminated_hook;
        caml_domain_terminated_hook = domain_ends;
    }
}
