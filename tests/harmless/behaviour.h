/* The table of behaviours: things that a program does, and that memgc must not change.
 *
 * To add a row, write a BEHAVIOUR in any file of this folder. Its body is one step, of some
 * milliseconds, which is run again and again. It tells saw() all that it observes, and must see the
 * same in every step when it runs alone. harness.sh compares that with what it sees under memgc.
 */
#ifndef TESTS_HARMLESS_BEHAVIOUR_H
#define TESTS_HARMLESS_BEHAVIOUR_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum behaviour_flags {
    ORDINARY = 0,
    MAY_REFUSE_ATTACH = 1 << 0,
    MAY_REFUSE_SNAPSHOT = 1 << 1,
    MUST_NOT_BE_STOPPED = 1 << 2, /* memgc always refuses */
};

#define BEHAVIOUR(name, flags)                                 \
    static void step_##name(void);                             \
    __attribute__((constructor)) static void list_##name(void) \
    {                                                          \
        behaviour_add(#name, flags, step_##name);              \
    }                                                          \
    static void step_##name(void)

void behaviour_add(const char *name, enum behaviour_flags flags, void (*step)(void));

/* Whether this is the first step, which sets up what the later ones use. */
extern bool is_first_step;

/* Notes an observation. Any thread may call it. */
__attribute__((format(printf, 1, 2))) void saw(const char *format, ...);

/* Notes the text and the result of a call, with errno if that is negative. */
#define SAW(call) saw_result(#call, (long)(call))
long saw_result(const char *call, long result);

/* The same for a call that is to last WAIT_MS. It also notes if it ends early, or if it ends more
 * than $LATE_MS late, where that is set. */
#define SAW_WAIT(call) (begin_wait(), end_wait(#call, (long)(call)))
extern int wait_ms; /* from $WAIT_MS */
void begin_wait(void);
void end_wait(const char *call, long result);

/* For what a behaviour sets up. A failure ends the program. */
#define MUST(call) must_succeed(#call, (long)(call))
int must_succeed(const char *call, long result);

/* Ends the program with the status of a skipped test. */
_Noreturn void skip(const char *reason);

/* Makes all the steps from the caller's frame, starting with the first, and ends the program. */
_Noreturn void behaviour_run_here(void);

/* Runs `step` again and again: in a thread, or in a child that ends with the program. */
void repeat_in_thread(void (*step)(void));
pid_t repeat_in_child(void (*step)(void));

#endif
