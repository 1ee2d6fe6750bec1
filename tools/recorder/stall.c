/* Keeps `memgc record` from waiting for ever for a recorder that is stopped or stuck. */
#include "tools/recorder/job.h"

#include "channel/messages.h"
#include "channel/stall_flag.h"
#include "tools/support/message.h"

#include <poll.h>

enum { LOOK_MS = 250, PATIENT_LOOKS = CHANNEL_PATIENCE_NS / 1000000 / LOOK_MS };

/* A recorder that uses the processor is getting on, however long it takes. One that a process of
 * the program has waited for in vain gets no second wait. */
bool stall_await(int line, pid_t recorder, const struct invitation *invitation)
{
    clockid_t clock;
    if (clock_getcpuclockid(recorder, &clock) != 0)
        return true;
    struct timespec last = {0}, used = {0};
    for (int idle_looks = 0; poll(&(struct pollfd){line, POLLIN, 0}, 1, LOOK_MS) <= 0;
         last = used) {
        clock_gettime(clock, &used);
        idle_looks = memcmp(&used, &last, sizeof used) == 0 ? idle_looks + 1 : 0;
        if (idle_looks >= PATIENT_LOOKS || (idle_looks > 0 && memgc_stall_flag_is_up(invitation))) {
            cli_warning("the recorder, process %d, stands still, so the traces are unfinished; it "
                        "finishes them if it goes on, as after 'kill -CONT %d'",
                        recorder, recorder);
            return false;
        }
    }
    return true;
}
