/* Gives Gc.Memprof up to a program that wants it for itself. */
#ifndef RUNTIME_ADAPTERS_OCAML_HANDOVER_H
#define RUNTIME_ADAPTERS_OCAML_HANDOVER_H

#include <stdbool.h>

/* Call it just after starting Memprof. The program's first call of Gc.Memprof.start or stop then
 * ends our profile for good, and goes on as if there had been none. Returns false if that cannot be
 * arranged. */
bool ocaml_handover_arm(void);

#endif
