/* What the malloc adapter needs to know about OCaml. */
#ifndef RUNTIME_ADAPTERS_OCAML_OCAML_H
#define RUNTIME_ADAPTERS_OCAML_OCAML_H

#include <stdbool.h>

/* Whether a call of malloc() that returns to `caller` is OCaml's runtime growing its heap. The
 * blocks in that memory are sampled one by one, so it must not be sampled as a whole too. */
bool ocaml_holds_heap(const void *caller);

#endif
