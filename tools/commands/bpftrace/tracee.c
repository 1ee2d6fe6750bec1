#include "tools/commands/bpftrace/tracee.h"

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

/* Holds the child back until the parent traces it, and says so through the pipe. */
static void wait_at_gate(void *context)
{
    const int *gate = context;
    char go;
    close(gate[1]);
    if (read(gate[0], &go, 1) != 1)
        _exit(EXIT_FAILURE);
}

/* Passes signals and job control through. An exit always stops the run; so does `wanted`. */
static enum stop await(struct tracee *tracee, enum stop wanted)
{
    for (;;) {
        int status;
        if (waitpid(tracee->pid, &status, 0) < 0)
            cli_fatal("cannot wait for the command: %m");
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
}

static enum stop run(struct tracee *tracee, enum stop wanted)
{
    if (tracee->ended)
        return STOP_ENDED;
    ptrace(PTRACE_CONT, tracee->pid, NULL, NULL);
    return await(tracee, wanted);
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

void tracee_start(struct tracee *tracee, char **command)
{
    int gate[2];
    if (pipe2(gate, O_CLOEXEC) != 0)
        cli_fatal("cannot make a pipe: %m");
    *tracee = (struct tracee){.pid = process_start_async(command[0], command, wait_at_gate, gate)};
    if (tracee->pid < 0)
        cli_fatal("cannot fork: %m");

    long options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT;
    if (ptrace(PTRACE_SEIZE, tracee->pid, NULL, options) != 0)
        cli_fatal("cannot hold the command with ptrace: %m; start it yourself, and use --pid");
    ptrace(PTRACE_INTERRUPT, tracee->pid, NULL, NULL);
    waitpid(tracee->pid, NULL, 0);
    if (write(gate[1], "", 1) != 1)
        cli_fatal("cannot start the command: %m");
    close(gate[0]);
    close(gate[1]);
}

bool tracee_run_to_entry(struct tracee *tracee)
{
    if (run(tracee, STOP_EXEC) != STOP_EXEC)
        return false;

    void *entry = entry_point(tracee->pid);
    long code = ptrace(PTRACE_PEEKTEXT, tracee->pid, entry, NULL);
    if (ptrace(PTRACE_POKETEXT, tracee->pid, entry, (long)UNDEFINED_INSTRUCTION) != 0)
        cli_fatal("cannot stop the command at its entry point: %m");
    bool arrived = run(tracee, STOP_ILLEGAL) == STOP_ILLEGAL;
    ptrace(PTRACE_POKETEXT, tracee->pid, entry, code);
    return arrived;
}

void tracee_run_to_exit(struct tracee *tracee)
{
    run(tracee, STOP_NONE);
}

int tracee_finish(struct tracee *tracee)
{
    while (run(tracee, STOP_NONE) != STOP_ENDED)
        continue;
    return process_exit_status(tracee->wait_status);
}
