/* Samples OCaml's heap through the runtime's own sampler, Gc.Memprof. */
#ifndef RUNTIME_ADAPTERS_OCAML_MEMPROF_H
#define RUNTIME_ADAPTERS_OCAML_MEMPROF_H

/* Starts it if the sink or a tracer wants samples. Call it once, when the collector is up and no
 * OCaml code has run. */
void ocaml_memprof_start(void);

#endif
