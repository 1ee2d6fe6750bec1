/* Reads the calling thread's Python frames, with or without the GIL, and calls nothing that could
 * run Python code. These are the members of a `struct producer_interpreter`.
 */
#ifndef RUNTIME_ADAPTERS_PYTHON_FRAMES_H
#define RUNTIME_ADAPTERS_PYTHON_FRAMES_H

#include "runtime/producer/interpreter.h"

void python_frames_walk(struct stack_merge *merge, bool in_handler);
bool python_frames_describe(uintptr_t key, bool in_handler, struct interpreted_frame *described);

#endif
