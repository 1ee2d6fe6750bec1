/* Loads memgc's library into a running process, and calls it there. Each step borrows a thread
 * anew, so that no stop is long. */
#ifndef TOOLS_ATTACH_INJECTION_H
#define TOOLS_ATTACH_INJECTION_H

#include "channel/attach_entry.h"
#include "tools/attach/refusal.h"

/* `library` is the file to load if the process does not have it yet. With NULL, a process that does
 * not is left alone. */
struct refusal injection_call(pid_t pid, const char *library, const struct attach_request *request);

#endif
