#include "tools/target/yama.h"

#include "tools/target/proc.h"

#include <stdatomic.h>
#include <unistd.h>

pid_t yama_tracer_for(pid_t pid)
{
    static atomic_int scope; /* its digit, or 0 until that has been read */
    if (scope == 0) {
        FILE *file = fopen("/proc/sys/kernel/yama/ptrace_scope", "re");
        scope = file ? fgetc(file) : '0';
        if (file)
            fclose(file);
    }
    /* In another namespace, our pid would name a stranger. */
    return scope == '1' && proc_namespace(pid, "pid") == proc_namespace(getpid(), "pid") ? getpid()
                                                                                         : 0;
}
