/* A trace attributes a pause to the promotions that come before it, but Memprof tells of promotions
 * and deaths only at the next safe point, all in one run. So a pause that promoted is queued until
 * the first event after that run. Readers expect pauses in order, so later ones wait behind it.
 */
#include "runtime/adapters/ocaml/ocaml.h"

#include "runtime/adapters/ocaml/caml.h"
#include "runtime/adapters/ocaml/counters.h"
#include "runtime/adapters/ocaml/gc_hooks.h"
#include "runtime/producer/producer.h"

#include <stdatomic.h>

enum { USAGE_INTERVAL_NS = 20 * 1000 * 1000, MAX_QUEUED = 8 };

/* Owned by the thread that holds the domain. At exit another may empty it, by exchanging `count`.
 */
struct pause_queue {
    struct sink_pause pauses[MAX_QUEUED];
    atomic_size_t count;
    bool callbacks_ran;
};

static struct pause_queue queues[CAMLGC_MAX_DOMAINS];
static atomic_bool expecting_callbacks;
static const struct sink *sink;
static caml_hook next_domain_ends;
static THREAD_LOCAL bool domain_is_ending;

static void flush(struct pause_queue *domain)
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
        .owner = queues,
        .held_bytes = heap.mapped_words * sizeof(caml_value),
        .free_bytes = heap.free_words * sizeof(caml_value),
    });
}

static void on_collecting(bool inside)
{
    if (inside)
        ocaml_pauses_flush_if_due();
    sink->collecting(inside);
}

static void on_pause(const struct sink_pause *pause)
{
    struct pause_queue *domain = &queues[camlgc_domain_slot()];
    if (pause->promoted_words > 0)
        flush(domain);
    domain->pauses[domain->count] = *pause;
    if (++domain->count == MAX_QUEUED || domain->pauses[0].promoted_words == 0 ||
        domain_is_ending || !expecting_callbacks)
        flush(domain);
    report_usage(pause->start_ns);
}

void ocaml_pauses_expect_callbacks(bool expected)
{
    expecting_callbacks = expected;
}

void ocaml_pauses_note_callback(void)
{
    int slot = camlgc_domain_slot();
    if (slot >= 0)
        queues[slot].callbacks_ran = true;
}

void ocaml_pauses_flush_if_due(void)
{
    int slot = camlgc_domain_slot();
    if (slot >= 0 && queues[slot].callbacks_ran)
        flush(&queues[slot]);
}

/* More collections follow, but no more callbacks. */
static void domain_ends(void)
{
    domain_is_ending = true;
    if (next_domain_ends)
        next_domain_ends();
}

/* The parent reports the pauses that were queued. */
void ocaml_pauses_after_fork(void)
{
    for (int slot = 0; sink && slot < CAMLGC_MAX_DOMAINS; slot++)
        queues[slot].count = 0;
}

__attribute__((destructor)) static void flush_all(void)
{
    for (int slot = 0; sink && slot < CAMLGC_MAX_DOMAINS; slot++)
        flush(&queues[slot]);
}

void ocaml_pauses_start(void)
{
    static const struct sink queueing_sink = {.collecting = on_collecting, .pause = on_pause};
    sink = memgc_record_sink();
    camlgc_report_to(&queueing_sink);
    if (&caml_domain_terminated_hook) {
        next_domain_ends = caml_domain_terminated_hook;
        caml_domain_terminated_hook = domain_ends;
    }
}
