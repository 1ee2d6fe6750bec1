/* How the decoders report failure: NULL is success, and any other string says what is damaged. */
#ifndef TRACE_FAULT_H
#define TRACE_FAULT_H

typedef const char *fault;

/* The one fault that is not the trace's. It is known by its address. */
extern const char memgc_fault_no_memory[];

#endif
