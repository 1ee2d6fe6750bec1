/* The adapter for OCaml programs. */
#ifndef RUNTIME_ADAPTERS_OCAML_OCAML_H
#define RUNTIME_ADAPTERS_OCAML_OCAML_H

#include <stdbool.h>

/* Called once, from a constructor. Does nothing in a program of another language. */
void ocaml_start(void);

/* Whether a call of malloc() that returns to `caller` is OCaml's runtime growing its heap. The
 * blocks in that memory are sampled one by one, so it must not be sampled as a whole too. */
bool ocaml_holds_heap(const void *caller);

#endif
