/* What can be learnt of another process without stopping it. */
#ifndef TOOLS_TARGET_PROC_H
#define TOOLS_TARGET_PROC_H

#include "tools/support/areas.h"

#include <dirent.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/types.h>

/* Each copies all of the bytes, or returns false with errno set. */
bool proc_read(pid_t pid, uint64_t address, void *out, size_t bytes);
bool proc_write(pid_t pid, uint64_t address, const void *data, size_t bytes);

/* Each of these returns a new string, for a caller that must pass a path on. */

/* /proc/PID/`name`. */
char *proc_path(pid_t pid, const char *name);
/* Our path to the file that the process knows by the absolute `path`. */
char *proc_root_path(pid_t pid, const char *path);
/* The link to the file of a mapping. It works after the file is deleted, but only for root. */
char *proc_mapping_path(pid_t pid, uint64_t start, uint64_t end);

/* Each of these acts on /proc/PID/`name`, and fails with -1, NULL or false, and errno set. What is
 * opened is close-on-exec. */

int proc_open(pid_t pid, const char *name, int flags);
FILE *proc_open_stream(pid_t pid, const char *name);
DIR *proc_open_folder(pid_t pid, const char *name);
bool proc_stat(pid_t pid, const char *name, struct stat *status);
/* The whole file, or the text of a link, as a new string. */
char *proc_text(pid_t pid, const char *name);
char *proc_link(pid_t pid, const char *name);

/* Whether `path` names the same file for the process as for us. In a container it may not. */
bool proc_sees_same_file(pid_t pid, const char *path);

/* A value of a 64-bit process's auxiliary vector, such as AT_ENTRY's; or 0. */
uint64_t proc_auxv(pid_t pid, uint64_t type);

enum yama_scope { YAMA_ANYONE, YAMA_DESCENDANTS, YAMA_ADMIN, YAMA_NOBODY };

/* The setting kernel.yama.ptrace_scope, which limits who may trace whom. It is read once. */
enum yama_scope proc_yama_scope(void);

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

/* The same for its children, theirs, and so on. */
size_t proc_descendants(pid_t pid, pid_t **descendants);

/* The first thread that has not ended, or 0. */
pid_t proc_living_thread(pid_t pid);

struct area_list {
    struct area *items; /* by address; none if they cannot be read */
    size_t count;
};

struct area_list proc_mappings(pid_t pid);
void area_list_free(struct area_list *mappings);

#endif
