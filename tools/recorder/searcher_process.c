#include "tools/recorder/searcher_process.h"

#include "channel/handshake.h"
#include "tools/support/memory.h"
#include "tools/support/process.h"

#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

/* The recorder has the program's environment. A searcher that joined the recording would be
 * searched at its own exit, and so on without end. */
static void prepare(void *findings)
{
    unsetenv(HANDSHAKE_VARIABLE);
    unsetenv("LD_PRELOAD");
    /* It reads large tables at random, which huge pages speed up. */
    setenv("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1", true);
    dup2(*(int *)findings, STDOUT_FILENO);
}

pid_t searcher_start(const struct search_request *request, int findings)
{
    enum { PID, DIRECTORY, EXIT_GATE, DEBUGINFOD, THROUGH_FILE, NUMBERS };
    const uint64_t numbers[NUMBERS] = {request->pid, request->directory, request->exit_gate,
                                       request->debuginfod, request->through_file};
    char texts[NUMBERS][24];
    char *arguments[2 + NUMBERS + 1] = {(char[]){"memgc"}, (char[]){SEARCHER_ARGUMENT}};
    for (size_t i = 0; i < NUMBERS; i++) {
        snprintf(texts[i], sizeof texts[i], "%" PRIu64, numbers[i]);
        arguments[2 + i] = texts[i];
    }
    if (request->core) {
        arguments[2] = (char *)request->core;
        arguments[3] = texts[DEBUGINFOD];
        arguments[4] = NULL;
    }
    return process_start("/proc/self/exe", arguments, prepare, &findings);
}

char *searcher_explain_start(int error)
{
    return must_format("the search cannot start: %s", strerror(error));
}

char *searcher_explain_end(int status)
{
    if (WIFSIGNALED(status))
        return must_format("the search was ended by signal %d", WTERMSIG(status));
    return status == 0 ? NULL : must_strdup("the search failed, perhaps for want of memory");
}
