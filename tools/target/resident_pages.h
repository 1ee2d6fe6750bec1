/* Finds which of a process's anonymous pages are in memory. */
#ifndef TOOLS_TARGET_RESIDENT_PAGES_H
#define TOOLS_TARGET_RESIDENT_PAGES_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A range has fewer resident bytes than its size only if its pages could not be told apart. */
typedef void resident_visitor(void *context, uint64_t start, uint64_t end, uint64_t resident_bytes);

/* Visits the ranges from the lowest up. Returns false if it could not read them all. */
bool resident_pages_visit(pid_t pid, resident_visitor *visit, void *context);

#endif
