/* Under `memgc record --paths`, finds the last moment at which a program's heap is whole.
 *
 * At an exit, that is before its destructors and exit handlers take the holders apart. SIGINT and
 * SIGTERM would end it with no warning, so where their action is the default, a handler waits for
 * the snapshot and then takes that action. The program is shown the default, and never the handler.
 */
#include "runtime/loader/exports.h"
#include "runtime/preload/preload.h"
#include "runtime/producer/process_state.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static bool is_wanted; /* set once, before there are threads */
/* As the program last set them, for SIGINT and SIGTERM. */
static struct sigaction default_actions[2];

/* The signal that is ending the process with that id. A child inherits or shares both. */
static atomic_int ending_signal;
static _Atomic pid_t ending_pid;

/* The signal is unblocked here, since a return to sigsuspend() or ppoll() would not do that. */
static void take_default_action(int number)
{
    ending_signal = number;
    ending_pid = getpid();
    snapshots_await_last();
    REAL(sigaction)(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    raise(number);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
}

/* Other threads run on while the handler waits. None of them may turn the signal into an exit. */
static void await_snapshot_at_exit(void)
{
    snapshots_await_last();
    if (ending_pid == getpid())
        take_default_action(ending_signal);
}

static bool is_watched(int number)
{
    return is_wanted && (number == SIGINT || number == SIGTERM);
}

/* The first process of a pid namespace ignores a signal whose action is the default. */
static void replace_default(int number)
{
    KEEP_ERRNO;
    struct sigaction handler = {.sa_handler = take_default_action,
                                .sa_flags = SA_ONSTACK | SA_RESTART};
    sigfillset(&handler.sa_mask);
    if (getpid() != 1)
        REAL(sigaction)(number, &handler, &default_actions[number == SIGTERM]);
}

EXPORT int sigaction(int sig, const struct sigaction *act, struct sigaction *oact)
{
    int result = REAL(sigaction)(sig, act, oact);
    if (result != 0 || !is_watched(sig))
        return result;
    if (oact && oact->sa_handler == take_default_action)
        *oact = default_actions[sig == SIGTERM];
    struct sigaction now; /* `act` may have been `oact` */
    if (act && REAL(sigaction)(sig, NULL, &now) == 0 && now.sa_handler == SIG_DFL)
        replace_default(sig);
    return result;
}

static sighandler_t set_handler(__typeof__(signal) *real, int number, sighandler_t handler)
{
    sighandler_t before = real(number, handler);
    if (before != SIG_ERR && handler == SIG_DFL && is_watched(number))
        replace_default(number);
    return before == take_default_action ? SIG_DFL : before;
}

/* libc has many names for this, and none of them calls sigaction() by its symbol. */
#define LIKE_SIGNAL(name)                                           \
    EXPORT __typeof__(signal) own_##name __asm__(#name);            \
    sighandler_t own_##name(int number, sighandler_t handler)       \
    {                                                               \
        return set_handler(REAL_AS(signal, name), number, handler); \
    }

LIKE_SIGNAL(signal)
LIKE_SIGNAL(bsd_signal)
LIKE_SIGNAL(sigset)
LIKE_SIGNAL(sysv_signal)
LIKE_SIGNAL(__sysv_signal)

static bool wants_last_snapshot(void)
{
    const struct channel *channel = memgc_process.channel;
    return channel && channel->snapshots.last_snapshot == LAST_SNAPSHOT_WANTED;
}

/* exit() calls the latest handler first, so this one precedes all that the program has by now. */
static void add_exit_handler(void)
{
    KEEP_ERRNO;
    PRODUCER_GUARD;
    atexit(await_snapshot_at_exit);
}

/* exit() calls this for the main thread before any handler. The snapshot is left to a handler,
 * since by then exit() has freed its record of this call, which would otherwise look lost. */
static void on_main_thread_exit(void *unused)
{
    (void)unused;
    add_exit_handler();
}

void snapshots_watch_attached_exit(void)
{
    static bool has_handler;
    if (has_handler || !wants_last_snapshot())
        return;
    has_handler = true;
    add_exit_handler();
}

/* Not declared as never returning, so that it leaves no frame between libc's and the caller's. */
typedef void exit_function(int status);
EXPORT exit_function own_exit __asm__("exit");

void own_exit(int status)
{
    if (is_wanted && gettid() != getpid())
        await_snapshot_at_exit();
    REAL_AS(exit_function, exit)(status);
}

/* It follows join_once(). */
__attribute__((constructor(103))) static void watch_for_end(void)
{
    if (exports_came_late() || !wants_last_snapshot())
        return;
    KEEP_ERRNO;
    PRODUCER_GUARD;
    is_wanted = true;
    int (*at_thread_exit)(void (*)(void *), void *, void *in_module) =
        exports_find_next("__cxa_thread_atexit_impl").address;
    at_thread_exit(on_main_thread_exit, NULL, &is_wanted);

    const int numbers[] = {SIGINT, SIGTERM};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        struct sigaction now;
        if (REAL(sigaction)(numbers[i], NULL, &now) == 0 && now.sa_handler == SIG_DFL)
            replace_default(numbers[i]);
    }
}
