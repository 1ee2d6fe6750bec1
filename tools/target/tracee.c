#include "tools/target/tracee.h"

#include "base/clock.h"
#include "tools/support/message.h"
#include "tools/support/process.h"
#include "tools/target/proc.h"
#include "tools/target/thread.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

/* `ud2` on x86-64 and `udf` on aarch64. Unlike a breakpoint, it leaves the program counter where it
 * was, so no register needs mending afterwards. */
enum { UNDEFINED_INSTRUCTION = 0x0b0f };

enum stop_reason { STOP_NONE, STOP_EXEC, STOP_ILLEGAL, STOP_EXITING, STOP_ENDED };

#define NO_DEADLINE UINT64_MAX

struct child_setup {
    int ends[2];
    bool (*prepare)(const char *command);
    const char *command;
};

/* Runs in the child. The parent writes to the pipe once it is tracing it. */
static void await_tracer(void *context)
{
    const struct child_setup *setup = context;
    char go;
    close(setup->ends[1]);
    if (read(setup->ends[0], &go, 1) != 1)
        _exit(EXIT_FAILURE);
    if (setup->prepare)
        setup->prepare(setup->command);
}

/* Passes signals and job control through. An exit always stops the run; so does `wanted`. Gives
 * STOP_NONE at the deadline. */
static enum stop_reason await(struct tracee *tracee, enum stop_reason wanted, uint64_t deadline_ns)
{
    for (siginfo_t change; monotonic_ns() < deadline_ns;) {
        int error = thread_await_change(tracee->pid, deadline_ns, NS_PER_SECOND, &change);
        if (error == -ETIMEDOUT)
            break;
        if (error)
            cli_fatal("cannot wait for the command: %s", strerror(-error));
        if (change.si_code != CLD_TRAPPED) {
            tracee->ended = true;
            waitpid(tracee->pid, &tracee->wait_status, 0);
            return STOP_ENDED;
        }

        int event = change.si_status >> 8;
        long signal = change.si_status & 0xff;
        if (event == PTRACE_EVENT_EXIT)
            return STOP_EXITING;
        if (wanted == STOP_EXEC && event == PTRACE_EVENT_EXEC)
            return STOP_EXEC;
        if (wanted == STOP_ILLEGAL && event == 0 && signal == SIGILL) {
            /* The signal is ours. Waiting discards it, which matters if something else resumes
             * the command, as stap's module does when it attaches. */
            waitpid(tracee->pid, NULL, 0);
            return STOP_ILLEGAL;
        }

        if (event == PTRACE_EVENT_STOP && signal != SIGTRAP)
            ptrace(PTRACE_LISTEN, tracee->pid, NULL, NULL);
        else
            ptrace(PTRACE_CONT, tracee->pid, NULL, event == 0 ? signal : 0);
    }
    return STOP_NONE;
}

static enum stop_reason run(struct tracee *tracee, enum stop_reason wanted, uint64_t deadline_ns)
{
    if (tracee->ended)
        return STOP_ENDED;
    if (tracee->is_held)
        ptrace(PTRACE_CONT, tracee->pid, NULL, NULL);
    enum stop_reason stop = await(tracee, wanted, deadline_ns);
    tracee->is_held = stop != STOP_NONE;
    return stop;
}

void tracee_start(struct tracee *tracee, char **command, bool (*prepare)(const char *command))
{
    struct child_setup setup = {.prepare = prepare, .command = command[0]};
    if (pipe2(setup.ends, O_CLOEXEC) != 0)
        cli_fatal("cannot make a pipe: %m");
    pid_t pid = process_start_async(command[0], command, await_tracer, &setup);
    if (pid < 0)
        cli_fatal("cannot fork: %m");
    *tracee = (struct tracee){.pid = pid, .is_held = true};

    /* If SIGCHLD were ignored, the kernel would not send it for a stop. */
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    sigprocmask(SIG_BLOCK, &set, NULL);
    signal(SIGCHLD, SIG_DFL);

    long options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT;
    if (ptrace(PTRACE_SEIZE, tracee->pid, NULL, options) != 0)
        cli_fatal("cannot hold the command with ptrace: %m; start it yourself, and use --pid");
    ptrace(PTRACE_INTERRUPT, tracee->pid, NULL, NULL);
    waitpid(tracee->pid, NULL, 0);
    if (write(setup.ends[1], "", 1) != 1)
        cli_fatal("cannot start the command: %m");
    close(setup.ends[0]);
    close(setup.ends[1]);
}

enum tracee_stop tracee_run(struct tracee *tracee, int timeout_ms)
{
    enum stop_reason stop = run(tracee, STOP_EXEC, monotonic_ns() + timeout_ms * UINT64_C(1000000));
    if (stop != STOP_EXEC)
        return stop == STOP_NONE ? TRACEE_RUNNING : TRACEE_AT_EXIT;

    uint64_t entry = proc_auxv(tracee->pid, AT_ENTRY);
    if (entry == 0)
        cli_fatal("/proc/%d/auxv gives no entry point; is this a 64-bit program?", tracee->pid);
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
