/* Sends the calls of a function to another for a while, by changing its first instruction. The
 * function itself cannot be called until the diversion has ended.
 */
#ifndef RUNTIME_ADAPTERS_OCAML_DIVERSION_H
#define RUNTIME_ADAPTERS_OCAML_DIVERSION_H

#include <stdbool.h>
#include <stdint.h>

struct diversion {
    void *function;
    uint64_t saved_code;
};

/* Both return false, with nothing changed, if the system does not let code be written. No thread
 * may be in the function when a diversion begins; any may be calling it when one ends. */
bool diversion_begin(struct diversion *diversion, void *function, void *replacement);
bool diversion_end(const struct diversion *diversion);

#endif
