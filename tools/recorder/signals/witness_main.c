/* The program signal-witness: see witness.h. */
#include "tools/recorder/signals/witness.h"

#include "base/clock.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

static struct sightings {
    uint64_t count; /* that no question has taken */
    uint64_t last_ns;
} seen[NSIG];

/* The supervisor's own signals only wake this process. */
static void note_signals(int signals)
{
    for (struct signalfd_siginfo info; read(signals, &info, sizeof info) == sizeof info;)
        if (info.ssi_code == SI_USER && (pid_t)info.ssi_pid != getppid()) {
            seen[info.ssi_signo].count++;
            seen[info.ssi_signo].last_ns = monotonic_ns();
        }
}

static bool answer(struct witness_question question)
{
    struct sightings *sightings = &seen[(uint64_t)question.signal % NSIG];
    if (sightings->last_ns < question.since_ns)
        sightings->count = 0;
    bool has_seen = sightings->count > 0;
    sightings->count -= has_seen;
    return has_seen;
}

int main(void)
{
    closefrom(STDOUT_FILENO); /* the reader of a pipe may be waiting for its end */
    sigset_t all;
    sigfillset(&all);
    int signals = signalfd(-1, &all, SFD_NONBLOCK);
    struct pollfd watches[] = {{STDIN_FILENO, POLLIN, 0}, {signals, POLLIN, 0}};
    while (signals >= 0 && TEMP_FAILURE_RETRY(poll(watches, 2, -1)) > 0) {
        note_signals(signals);
        if (!watches[0].revents)
            continue;
        struct witness_question question;
        if (recv(STDIN_FILENO, &question, sizeof question, 0) != sizeof question)
            return EXIT_SUCCESS;
        send(STDIN_FILENO, &(bool){answer(question)}, sizeof(bool), MSG_NOSIGNAL);
    }
    return EXIT_FAILURE;
}
