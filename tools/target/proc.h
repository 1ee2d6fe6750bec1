/* What can be learnt of another process without stopping it. */
#ifndef TOOLS_TARGET_PROC_H
#define TOOLS_TARGET_PROC_H

#include "tools/support/areas.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Each copies all of the bytes, or returns false with errno set. */
bool proc_read(pid_t pid, uint64_t address, void *out, size_t bytes);
bool proc_write(pid_t pid, uint64_t address, const void *data, size_t bytes);

/* Opens /proc/PID/`name`, close-on-exec. Returns -1 with errno set if it cannot. */
int proc_open(pid_t pid, const char *name, int flags);

/* The whole of /proc/PID/`name` as a new string, or NULL with errno set. */
char *proc_text(pid_t pid, const char *name);

/* What follows "`key`:" in the text of a status file, or "". */
const char *proc_field(const char *status, const char *key);

/* The number after "`key`:" in a thread's status, or 0. */
long proc_status_number(pid_t thread, const char *key);

/* What tells a namespace of a thread, such as "pid", from others; 0 if it cannot be read. */
ino_t proc_namespace(pid_t thread, const char *name);

/* The letter of a thread's state, or 0 if it has gone. */
char proc_state(pid_t thread);

/* Returns how many threads there are. The caller frees the array. */
size_t proc_threads(pid_t pid, pid_t **threads);

/* The first thread that has not ended, or 0. */
pid_t proc_living_thread(pid_t pid);

struct area_list {
    struct area *items; /* by address; none if they cannot be read */
    size_t count;
};

struct area_list proc_mappings(pid_t pid);
const struct area *area_list_at(const struct area_list *mappings, uint64_t address);
void area_list_free(struct area_list *mappings);

#endif
