/* Memprof has one user at a time: while we are it, the program's `start` would raise and its `stop`
 * would not. Nothing tells beforehand whether it will call them, since they are linked into every
 * program that uses Gc. The calls do not go through the loader either, so both are patched.
 */
#include "runtime/adapters/ocaml/ocaml.h"

#include "runtime/adapters/ocaml/caml.h"
#include "runtime/loader/code_patch.h"
#include "runtime/producer/producer.h"

#include <sched.h>
#include <stdatomic.h>

enum owner { OURS, CHANGING, PROGRAMS, PATCH_STUCK };

static _Atomic enum owner owner = OURS;
static struct code_patch start_patch;
static struct code_patch stop_patch;

/* `start` is restored last, so that no domain reaches it while our profile runs. */
static bool release_memprof(void)
{
    if (!code_patch_remove(&stop_patch))
        return false;
    caml_memprof_stop(CAML_UNIT);
    ocaml_pauses_expect_callbacks(false);
    /* OCaml 5 goes on reporting the blocks of a stopped profile. */
    memgc_producer_notice(
        caml_memprof_sample_young
            ? "the program uses Gc.Memprof itself, so its allocations from then on are not recorded"
            : "the program uses Gc.Memprof itself, so its allocations and deaths from then on are "
              "not recorded, and what was live then seems to stay so");
    return code_patch_remove(&start_patch);
}

/* May collect. */
static bool hand_over(void)
{
    enum owner expected = OURS;
    if (atomic_compare_exchange_strong(&owner, &expected, CHANGING))
        owner = release_memprof() ? PROGRAMS : PATCH_STUCK;
    /* The domain that is stopping our profile may need this one to take part in a collection. */
    while (owner == CHANGING) {
        caml_enter_blocking_section_no_pending();
        sched_yield();
        caml_leave_blocking_section();
    }
    return owner == PROGRAMS;
}

static _Noreturn void raise_patch_failure(void)
{
    caml_failwith("Gc.Memprof: memgc is using it, and may no longer restore the program's code");
}

static caml_value program_starts(caml_value rate, caml_value depth, caml_value tracker)
{
    caml_register_global_root(&rate);
    caml_register_global_root(&tracker);
    bool handed_over = hand_over();
    caml_remove_global_root(&tracker);
    caml_remove_global_root(&rate);
    if (!handed_over)
        raise_patch_failure();
    return caml_memprof_start(rate, depth, tracker);
}

static caml_value program_stops(caml_value unit)
{
    if (!hand_over())
        raise_patch_failure();
    return caml_memprof_stop(unit);
}

bool ocaml_handover_prepare(void)
{
    if (!code_patch_apply(&start_patch, caml_memprof_start, program_starts))
        return false;
    if (code_patch_apply(&stop_patch, caml_memprof_stop, program_stops))
        return true;
    code_patch_remove(&start_patch);
    return false;
}
