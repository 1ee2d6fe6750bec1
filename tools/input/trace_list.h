/* From what the user named to the traces that a view reads. */
#ifndef TOOLS_INPUT_TRACE_LIST_H
#define TOOLS_INPUT_TRACE_LIST_H

#include "tools/input/trace_file.h"

/* Zeros are an empty list. */
struct trace_list {
    char **paths;
    size_t count, capacity;
    size_t empty_files; /* left out */
};

/* Adds the operands in order, and tells the listener of whatever it leaves out.
 *
 * - A folder stands for the traces in it, the first process's first. One that holds the runs of
 *   --output-dir stands for the latest. One with no trace is added as it is, and fails to open.
 * - FILE.PID is left out if FILE is named too and is of another run.
 * - An empty file is left out if there is anything else to read. */
void trace_list_add(struct trace_list *list, char *const *operands, size_t count,
                    const struct trace_listener *listener);
/* The same for one operand, and if that is a file, for the FILE.PID beside it. */
void trace_list_add_run(struct trace_list *list, char *operand,
                        const struct trace_listener *listener);
void trace_list_free(struct trace_list *list);

#endif
