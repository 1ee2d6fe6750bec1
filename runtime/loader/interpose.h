/* For the functions that take the place of another library's. */
#ifndef RUNTIME_LOADER_INTERPOSE_H
#define RUNTIME_LOADER_INTERPOSE_H

#define EXPORT __attribute__((visibility("default")))
/* Lets a fast path reach a variable of another file without the global offset table. */
#define HIDDEN __attribute__((visibility("hidden")))
#define CALLER __builtin_return_address(0)
/* A fast path jumps to its slow path, which it must not inline, so that it needs no frame. */
#define SLOW_PATH __attribute__((noinline)) static

#endif
