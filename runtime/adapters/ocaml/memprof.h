/* Samples OCaml's heap through the runtime's own sampler, Gc.Memprof. */
#ifndef RUNTIME_ADAPTERS_OCAML_MEMPROF_H
#define RUNTIME_ADAPTERS_OCAML_MEMPROF_H

#include <stdbool.h>

/* Starts it if the sink or a tracer wants samples. Call it once, when the collector is up and no
 * OCaml code has run. */
void ocaml_memprof_start(void);

/* Gives Gc.Memprof up to a program that wants it for itself. */

/* Call it just after starting Memprof. The program's first call of Gc.Memprof.start or stop then
 * ends our profile for good, and goes on as if there had been none. Returns false if that cannot be
 * arranged. */
bool ocaml_handover_arm(void);

#endif
