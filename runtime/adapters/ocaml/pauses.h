/* Passes an OCaml program's pauses and the size of its heap to the sink. */
#ifndef RUNTIME_ADAPTERS_OCAML_PAUSES_H
#define RUNTIME_ADAPTERS_OCAML_PAUSES_H

#include <stdbool.h>

/* Call it before the runtime starts. */
void ocaml_pauses_start(void);

/* Says whether Memprof is sampling for us. */
void ocaml_pauses_expect_callbacks(bool expected);

/* Memprof's callbacks call these: the first after a promotion or a death, the second before an
 * allocation. */
void ocaml_pauses_note_fate(void);
void ocaml_pauses_note_allocation(void);

#endif
