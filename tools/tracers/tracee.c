#include "tools/tracers/tracee.h"

#include "base/clock.h"
#include "tools/recorder/job.h"
#include "tools/support/memory.h"
#include "tools/support/message.h"
#include "tools/support/process.h"

#include <elf.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

/* `ud2` on x86-64 and `udf` on aarch64. Unlike a breakpoint, it leaves the program counter where it
 * was, so no register needs mending afterwards. */
enum { UNDEFINED_INSTRUCTION = 0x0b0f };

enum stop { STOP_NONE, STOP_EXEC, STOP_ILLEGAL, STOP_EXITING, STOP_ENDED };

#define NO_DEADLINE UINT64_MAX

struct gate {
    int ends[2];
    const char *preloads_for; /* the command, or NULL */
};

/* Holds the child back until the parent traces it, and says so through the pipe. */
static void wait_at_gate(void *context)
{
    const struct gate *gate = context;
    char go;
    close(gate->ends[1]);
    if (read(gate->ends[0], &go, 1) != 1)
        _exit(EXIT_FAILURE);
    if (gate->preloads_for != NULL)
        record_set_preload(gate->preloads_for);
}

static sigset_t child_signal(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    return set;
}

/* Returns false at the deadline, even if the command stops for one signal after another. */
static bool wait_before(pid_t pid, uint64_t deadline_ns, int *status)
{
    for (uint64_t now_ns; (now_ns = monotonic_ns()) < deadline_ns;) {
        pid_t changed = waitpid(pid, status, deadline_ns == NO_DEADLINE ? 0 : WNOHANG);
        if (changed < 0)
            cli_fatal("cannot wait for the command: %m");
        if (changed > 0)
            return true;
        sigset_t set = child_signal();
        struct timespec left = timespec_of(deadline_ns - now_ns);
        sigtimedwait(&set, NULL, &left);
    }
    return false;
}

/* Passes signals and job control through. An exit always stops the run; so does `wanted`. Gives
 * STOP_NONE at the deadline. */
static enum stop await(struct tracee *tracee, enum stop wanted, uint64_t deadline_ns)
{
    for (int status; wait_before(tracee->pid, deadline_ns, &status);) {
        if (!WIFSTOPPED(status)) {
            tracee->ended = true;
            tracee->wait_status = status;
            return STOP_ENDED;
        }

        int event = status >> 16;
        long signal = WSTOPSIG(status);
        if (event == PTRACE_EVENT_EXIT)
            return STOP_EXITING;
        if (wanted == STOP_EXEC && event == PTRACE_EVENT_EXEC)
            return STOP_EXEC;
        if (wanted == STOP_ILLEGAL && event == 0 && signal == SIGILL)
            return STOP_ILLEGAL;

        if (event == PTRACE_EVENT_STOP && signal != SIGTRAP)
            ptrace(PTRACE_LISTEN, tracee->pid, NULL, NULL);
        else
            ptrace(PTRACE_CONT, tracee->pid, NULL, event == 0 ? signal : 0);
    }
    return STOP_NONE;
}

static enum stop run(struct tracee *tracee, enum stop wanted, uint64_t deadline_ns)
{
    if (tracee->ended)
        return STOP_ENDED;
    if (tracee->is_held)
        ptrace(PTRACE_CONT, tracee->pid, NULL, NULL);
    enum stop stop = await(tracee, wanted, deadline_ns);
    tracee->is_held = stop != STOP_NONE;
    return stop;
}

static void *entry_point(pid_t pid)
{
    char *path = must_format("/proc/%d/auxv", pid);
    FILE *file = fopen(path, "re");
    if (file == NULL)
        cli_fatal("cannot read %s: %m", path);

    Elf64_auxv_t entry;
    do {
        if (fread(&entry, sizeof entry, 1, file) != 1)
            cli_fatal("%s gives no entry point; is this a 64-bit program?", path);
    } while (entry.a_type != AT_ENTRY);
    fclose(file);
    free(path);
    return (void *)entry.a_un.a_val;
}

void tracee_start(struct tracee *tracee, char **command, bool preloads)
{
    struct gate gate = {.preloads_for = preloads ? command[0] : NULL};
    if (pipe2(gate.ends, O_CLOEXEC) != 0)
        cli_fatal("cannot make a pipe: %m");
    pid_t pid = process_start_async(command[0], command, wait_at_gate, &gate);
    if (pid < 0)
        cli_fatal("cannot fork: %m");
    *tracee = (struct tracee){.pid = pid, .is_held = true};

    /* If SIGCHLD were ignored, the kernel would not send it for a stop. */
    sigset_t set = child_signal();
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGCHLD, SIG_DFL);

    long options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT;
    if (ptrace(PTRACE_SEIZE, tracee->pid, NULL, options) != 0)
        cli_fatal("cannot hold the command with ptrace: %m; start it yourself, and use --pid");
    ptrace(PTRACE_INTERRUPT, tracee->pid, NULL, NULL);
    waitpid(tracee->pid, NULL, 0);
    if (write(gate.ends[1], "", 1) != 1)
        cli_fatal("cannot start the command: %m");
    close(gate.ends[0]);
    close(gate.ends[1]);
}

enum tracee_stop tracee_run(struct tracee *tracee, int timeout_ms)
{
    enum stop stop = run(tracee, STOP_EXEC, monotonic_ns() + timeout_ms * UINT64_C(1000000));
    if (stop != STOP_EXEC)
        return stop == STOP_NONE ? TRACEE_RUNNING : TRACEE_AT_EXIT;

    void *entry = entry_point(tracee->pid);
    long code = ptrace(PTRACE_PEEKTEXT, tracee->pid, entry, NULL);
    if (ptrace(PTRACE_POKETEXT, tracee->pid, entry, (long)UNDEFINED_INSTRUCTION) != 0)
        cli_fatal("cannot stop the command at its entry point: %m");
    bool arrived = run(tracee, STOP_ILLEGAL, NO_DEADLINE) == STOP_ILLEGAL;
    ptrace(PTRACE_POKETEXT, tracee->pid, entry, code);
    return arrived ? TRACEE_AT_ENTRY : TRACEE_AT_EXIT;
}

int tracee_finish(struct tracee *tracee)
{
    while (run(tracee, STOP_NONE, NO_DEADLINE) != STOP_ENDED)
        continue;
    return process_exit_status(tracee->wait_status);
}
