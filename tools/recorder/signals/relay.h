/* Gives the program each signal once, and its parent those that the program sends there.
 *
 * A signal that was sent to the supervisor alone is meant for the program. One that was sent to its
 * process group, or to every process of a service, has reached the program already. Two witnesses
 * tell these apart (witness.h). A service manager signals one process after another, so a signal is
 * held for a moment before they are asked.
 *
 * The caller has blocked all signals.
 */
#ifndef TOOLS_RECORDER_SIGNALS_RELAY_H
#define TOOLS_RECORDER_SIGNALS_RELAY_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

enum witness_place { IN_GROUP, OUTSIDE_GROUP, WITNESS_COUNT };

struct relay {
    pid_t program; /* the caller sets it once there is one */
    struct witness {
        pid_t pid;  /* -1 if it could not be started; it has then seen nothing */
        int socket; /* the caller keeps it open */
    } witnesses[WITNESS_COUNT];
    struct held_signal *held; /* the oldest first */
    size_t held_count, held_capacity;
    bool job_is_stopping; /* a stop signal has come, and no SIGCONT since */
};

/* Call it just before `command` is started. */
void relay_begin(struct relay *relay, char **command);

/* Passes signals on until a child has changed its state. */
void relay_until_child_changes(struct relay *relay);

/* The program has been stopped by this signal. Stops this process too, if it is the whole job that
 * stops, and returns when that goes on. */
void relay_follow_stop(struct relay *relay, int signal);

/* The program has ended, or did not start. Keeps errno. */
void relay_end(struct relay *relay);

/* Lets a signal stop or kill this process. */
void relay_take_default_action(int number);

#endif
