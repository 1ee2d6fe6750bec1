/* Finds which pages of a process's mappings are in memory. */
#ifndef TOOLS_TARGET_RESIDENT_PAGES_H
#define TOOLS_TARGET_RESIDENT_PAGES_H

#include "tools/support/spans.h"

#include <sys/types.h>

/* A span has fewer resident bytes than its size only if its pages could not be told apart. */
typedef void resident_visitor(void *context, struct span span, uint64_t resident_bytes);

/* Visits the spans from the lowest up. Returns false if it could not read them all. */
bool resident_pages_visit(pid_t pid, resident_visitor *visit, void *context);

#endif
