/* A stack of the usual size, whatever `ulimit -s` says. */
#ifndef TOOLS_SUPPORT_LARGE_STACK_H
#define TOOLS_SUPPORT_LARGE_STACK_H

/* Returns what `run` does. It has a stack of the usual size, and so have the threads that it makes.
 * The limit itself stays as it is, for the programs that memgc starts. Call it once. */
int stack_run_with_room(int (*run)(int argc, char **argv), int argc, char **argv);

#endif
