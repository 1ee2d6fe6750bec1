/* Passes an OCaml program's pauses and the size of its heap to the recorder. */
#ifndef RUNTIME_ADAPTERS_OCAML_PAUSES_H
#define RUNTIME_ADAPTERS_OCAML_PAUSES_H

/* Call it before the runtime starts. */
void ocaml_pauses_start(void);

/* Memprof's callbacks call these: the first after a promotion, the second before an allocation. */
void ocaml_pauses_note_promotion(void);
void ocaml_pauses_note_allocation(void);

#endif
