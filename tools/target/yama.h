/* Yama, as Ubuntu sets it, lets a process be traced only by an ancestor or by one that it names. */
#ifndef TOOLS_TARGET_YAMA_H
#define TOOLS_TARGET_YAMA_H

#include <sys/types.h>

/* Whom a process must name, so that our children may trace it; or 0 if that is of no use. */
pid_t yama_tracer_for(pid_t pid);

#endif
