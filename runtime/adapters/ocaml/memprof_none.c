/* For machines on which memgc cannot make OCaml closures. */
#include "runtime/adapters/ocaml/ocaml.h"

#include "runtime/producer/producer.h"

void ocaml_memprof_start(void)
{
    memgc_producer_notice("the allocations of OCaml programs are sampled on x86-64 alone, so only "
                          "pauses are recorded here");
}
