#include "tools/target/yama.h"

#include "tools/target/proc.h"

#include <unistd.h>

pid_t yama_tracer_for(pid_t pid)
{
    /* In another namespace, our pid would name some other process. */
    return proc_yama_scope() == YAMA_DESCENDANTS &&
                   proc_namespace(pid, "pid") == proc_namespace(getpid(), "pid")
               ? getpid()
               : 0;
}
