/* The adapter for OCaml programs. */
#ifndef RUNTIME_ADAPTERS_OCAML_OCAML_H
#define RUNTIME_ADAPTERS_OCAML_OCAML_H

#include <link.h>
#include <stdbool.h>

/* Called once, from a constructor. Does nothing in a program of another language. */
void ocaml_start(void);

/* Tells a trace that begins in mid-life what it will lack. */
void ocaml_introduce(void);

/* Called for each module that is opened later, before its constructors. */
void ocaml_meet(const struct link_map *module);

/* Whether a call of malloc() or mmap() that returns to `caller` is OCaml's runtime growing its
 * heap. The blocks in that memory are sampled one by one, so it must not be sampled as a whole too.
 */
bool ocaml_holds_heap(const void *caller);

/* Passes an OCaml program's pauses and the size of its heap to the sink. */

/* Call it before the runtime starts. */
void ocaml_pauses_start(void);

/* Says whether Memprof is sampling for us. */
void ocaml_pauses_expect_callbacks(bool expected);

/* Memprof's callbacks call these: the first after a promotion or a death, the second before an
 * allocation. */
void ocaml_pauses_note_fate(void);
void ocaml_pauses_note_allocation(void);

/* Samples OCaml's heap through the runtime's own sampler, Gc.Memprof. */

/* Starts it if the sink or a tracer wants samples. Call it once, when the collector is up and no
 * OCaml code has run. */
void ocaml_memprof_start(void);

/* Gives Gc.Memprof up to a program that wants it for itself. */

/* Call it just after starting Memprof. The program's first call of Gc.Memprof.start or stop then
 * ends our profile for good, and goes on as if there had been none. Returns false if that cannot be
 * arranged. */
bool ocaml_handover_arm(void);

#endif
