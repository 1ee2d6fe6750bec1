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

/* Adds the runs that the operands name, in order, and each trace once. It tells the listener of
 * whatever was named and is left out.
 *
 * - FILE stands for itself and for each FILE.PID of the same run. One of another run is left out,
 *   even if it is named too. FILE.PID without FILE stands for itself. Any may end in .gz or .zst.
 * - A folder stands for the traces in it, the first process's first. One that holds the runs of
 *   --output-dir stands for the latest. One with no trace is added as it is, and fails to open.
 * - An empty file is left out if there is anything else to read. */
void trace_list_add(struct trace_list *list, char *const *operands, size_t count,
                    const struct trace_listener *listener);
/* The same for one operand, but a file stands only for itself. */
void trace_list_add_alone(struct trace_list *list, char *operand,
                          const struct trace_listener *listener);
void trace_list_free(struct trace_list *list);

#endif
