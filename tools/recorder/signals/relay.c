#include "tools/recorder/signals/relay.h"

#include "base/clock.h"
#include "base/scopes.h"
#include "tools/recorder/signals/witness.h"
#include "tools/support/memory.h"
#include "tools/support/path.h"
#include "tools/support/process.h"
#include "tools/target/proc.h"

#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A signal is held this long, and then for as long as its sender is still running, up to a limit.
 * That limit is also how much earlier a witness may have had the same signal. */
#define HOLD_NS (NS_PER_SECOND / 20)
#define MOST_HOLD_NS (NS_PER_SECOND / 4)

enum { WITNESS_PATIENCE_MS = 200 };

enum audience { SUPERVISOR_ALONE, PROCESS_GROUP, EVERY_PROCESS };

struct held_signal {
    siginfo_t info;
    uint64_t sent_ns; /* at the earliest */
    uint64_t due_ns;
    bool precedes_program;
};

struct witness_setup {
    int socket;
    enum witness_place place;
};

static void prepare_witness(void *context)
{
    const struct witness_setup *setup = context;
    if (setup->place == OUTSIDE_GROUP)
        setpgid(0, 0);
    dup2(setup->socket, STDIN_FILENO);
    clearenv(); /* which has the preloaded library by now */
}

static struct witness start_witness(const char *file, char **arguments, enum witness_place place)
{
    int ends[2];
    if (!file || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return (struct witness){-1, -1};
    pid_t pid =
        process_start(file, arguments, prepare_witness, &(struct witness_setup){ends[1], place});
    close(ends[1]);
    return (struct witness){pid, ends[0]};
}

static bool has_witnessed(const struct witness *witness, const struct held_signal *held)
{
    struct witness_question question = {held->info.si_signo, held->sent_ns - MOST_HOLD_NS};
    if (witness->pid < 0 || send(witness->socket, &question, sizeof question, MSG_NOSIGNAL) < 0)
        return false;
    /* It may have been stopped with the group, and only the supervisor continued. */
    while (poll(&(struct pollfd){witness->socket, POLLIN, 0}, 1, WITNESS_PATIENCE_MS) == 0)
        kill(witness->pid, SIGCONT);
    bool has_seen = false;
    recv(witness->socket, &has_seen, sizeof has_seen, 0);
    return has_seen;
}

static bool is_job_stop(int signal)
{
    return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

/* A terminal signals its foreground group, but tells only the session's leader of a hang-up. */
static bool kernel_signals_group(int signal)
{
    if (signal == SIGHUP || signal == SIGCONT)
        return getsid(0) != getpid();
    return signal == SIGINT || signal == SIGQUIT || signal == SIGWINCH || is_job_stop(signal);
}

static enum audience audience_of(const struct relay *relay, const struct held_signal *held)
{
    if (held->info.si_code == SI_KERNEL && kernel_signals_group(held->info.si_signo))
        return PROCESS_GROUP;
    if (held->info.si_code != SI_USER)
        return SUPERVISOR_ALONE;
    /* Both are asked, so that neither has it left over for a later question. */
    bool inside = has_witnessed(&relay->witnesses[IN_GROUP], held);
    bool outside = has_witnessed(&relay->witnesses[OUTSIDE_GROUP], held);
    return !inside ? SUPERVISOR_ALONE : outside ? EVERY_PROCESS : PROCESS_GROUP;
}

static void send_on(const siginfo_t *info, pid_t receiver)
{
    if (receiver > 0 && info->si_code == SI_QUEUE)
        sigqueue(receiver, info->si_signo, info->si_value);
    else if (receiver > 0)
        kill(receiver, info->si_signo);
}

/* Alone it would have led our group, and its setpgid() would have left it there. */
static bool program_has_left_our_group(const struct relay *relay)
{
    return getpgrp() == getpid() && getpgid(relay->program) == relay->program;
}

static bool is_from(const siginfo_t *info, pid_t sender)
{
    return info->si_code <= 0 && info->si_pid == sender;
}

static void deliver(const struct relay *relay, const struct held_signal *held)
{
    enum audience audience = audience_of(relay, held);
    if (audience == SUPERVISOR_ALONE || held->precedes_program)
        send_on(&held->info, is_from(&held->info, relay->program) ? getppid() : relay->program);
    else if (audience == PROCESS_GROUP && program_has_left_our_group(relay))
        kill(-relay->program, held->info.si_signo);
}

/* As in the kernel, a stop and a SIGCONT each cancel the other while that is pending. */
static void cancel_opposites(struct relay *relay, int signal)
{
    size_t kept = 0;
    for (size_t i = 0; i < relay->held_count; i++) {
        int earlier = relay->held[i].info.si_signo;
        if (signal == SIGCONT ? !is_job_stop(earlier) : earlier != SIGCONT)
            relay->held[kept++] = relay->held[i];
        else
            audience_of(relay, &relay->held[i]);
    }
    relay->held_count = kept;
}

static void hold(struct relay *relay, const siginfo_t *info, uint64_t sent_ns)
{
    int signal = info->si_signo;
    /* A failed write of ours raises SIGPIPE or SIGXFSZ, which is not for the program. */
    if ((signal == SIGCHLD && info->si_code > 0) || is_from(info, getpid()))
        return;
    if (signal == SIGCONT || is_job_stop(signal)) {
        relay->job_is_stopping = signal != SIGCONT;
        cancel_opposites(relay, signal);
    }
    bool is_in_doubt = info->si_code == SI_USER && !is_from(info, relay->program);
    struct held_signal held = {*info, sent_ns, is_in_doubt ? monotonic_ns() + HOLD_NS : 0,
                               .precedes_program = relay->program < 0};
    APPEND(relay->held, relay->held_count, relay->held_capacity, held);
}

/* SIGCHLD stays pending, for the wait that is to come. */
static void hold_pending(struct relay *relay, uint64_t sent_ns)
{
    sigset_t others;
    sigfillset(&others);
    sigdelset(&others, SIGCHLD);
    for (siginfo_t info; sigtimedwait(&others, &info, &(struct timespec){0}) > 0;)
        hold(relay, &info, sent_ns);
}

static bool is_due(struct held_signal *held)
{
    uint64_t now_ns = monotonic_ns();
    if (held->due_ns && now_ns >= held->due_ns && now_ns < held->sent_ns + MOST_HOLD_NS &&
        proc_state(held->info.si_pid) == 'R')
        held->due_ns = now_ns + HOLD_NS;
    return now_ns >= held->due_ns;
}

static void deliver_due(struct relay *relay)
{
    size_t count = 0;
    while (count < relay->held_count && is_due(&relay->held[count]))
        deliver(relay, &relay->held[count++]);
    relay->held_count -= count;
    if (count > 0)
        memmove(relay->held, relay->held + count, relay->held_count * sizeof *relay->held);
}

void relay_begin(struct relay *relay, char **command)
{
    *relay = (struct relay){.program = -1};
    size_t length = 0;
    while (command[length])
        length++;
    char **arguments = must_alloc(length + 2, sizeof *arguments);
    arguments[0] = WITNESS_NAME;
    memcpy(arguments + 1, command, length * sizeof *arguments);
    char *file = path_find_own_file(".", WITNESS_NAME);
    for (enum witness_place place = 0; place < WITNESS_COUNT; place++)
        relay->witnesses[place] = start_witness(file, arguments, place);
    free(file);
    free(arguments);
    hold_pending(relay, monotonic_ns());
}

void relay_until_child_changes(struct relay *relay)
{
    sigset_t all;
    sigfillset(&all);
    for (int signal = 0; signal != SIGCHLD;) {
        deliver_due(relay);
        uint64_t now_ns = monotonic_ns(), due_ns = relay->held_count ? relay->held->due_ns : 0;
        struct timespec left = timespec_of(due_ns > now_ns ? due_ns - now_ns : 0);
        siginfo_t info;
        signal = sigtimedwait(&all, &info, relay->held_count ? &left : NULL);
        if (signal > 0)
            hold(relay, &info, monotonic_ns());
    }
}

void relay_take_default_action(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
}

/* A shell must see its job stop, so we stop too. But not for a SIGSTOP that was sent to the program
 * alone: the SIGCONT would go to it alone as well, and leave us stopped. */
void relay_follow_stop(struct relay *relay, int signal)
{
    uint64_t stop_ns = monotonic_ns();
    hold_pending(relay, stop_ns);
    if (!is_job_stop(signal) && !relay->job_is_stopping)
        return;
    for (size_t i = 0; i < relay->held_count; i++)
        deliver(relay, &relay->held[i]);
    relay->held_count = 0;
    relay_take_default_action(is_job_stop(signal) ? signal : SIGTSTP);
    hold_pending(relay, stop_ns);
}

void relay_end(struct relay *relay)
{
    KEEP_ERRNO;
    /* Its last act may have been to signal its parent. */
    hold_pending(relay, monotonic_ns());
    for (size_t i = 0; i < relay->held_count; i++) {
        const struct held_signal *held = &relay->held[i];
        if (is_from(&held->info, relay->program) && audience_of(relay, held) == SUPERVISOR_ALONE)
            send_on(&held->info, getppid());
    }
    free(relay->held);
    for (struct witness *each = relay->witnesses; each < relay->witnesses + WITNESS_COUNT; each++) {
        if (each->pid > 0 && kill(each->pid, SIGKILL) == 0)
            waitpid(each->pid, NULL, 0);
        close(each->socket);
    }
}
