/* What the files of the OCaml adapter share. */
#ifndef RUNTIME_ADAPTERS_OCAML_OCAML_H
#define RUNTIME_ADAPTERS_OCAML_OCAML_H

#include <stdbool.h>

/* Passes an OCaml program's pauses and the size of its heap to the sink. */

/* Call it before the runtime starts. */
void ocaml_pauses_start(void);
void ocaml_pauses_after_fork(void);

/* Says whether Memprof is sampling for us. */
void ocaml_pauses_expect_callbacks(bool expected);

/* Memprof's callbacks call these: the first after a promotion or a death, the second before an
 * allocation. */
void ocaml_pauses_note_callback(void);
void ocaml_pauses_flush_if_due(void);

/* Samples OCaml's heap through the runtime's own sampler, Gc.Memprof. */

/* Starts it if the sink or a tracer wants samples. Call it once, when the collector is up and no
 * OCaml code has run. */
void ocaml_memprof_start(void);

/* Gives Gc.Memprof up to a program that wants it for itself. */

/* Call it just after starting Memprof. The program's first call of Gc.Memprof.start or stop then
 * ends our profile for good, and goes on as if there had been none. Returns false if that cannot be
 * arranged. */
bool ocaml_handover_prepare(void);

#endif
