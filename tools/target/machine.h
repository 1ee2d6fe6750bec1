/* All that stopping a thread and calling in it need to know of the processor. */
#ifndef TOOLS_TARGET_MACHINE_H
#define TOOLS_TARGET_MACHINE_H

#include "tools/target/call_remainder.h"
#include "tools/target/thread.h"

#include <time.h>

/* If this is false, nothing else here may be called. */
extern const bool machine_is_known;

enum { MACHINE_MAX_DWARF_REGISTERS = 32, MACHINE_RED_ZONE_BYTES = 128 };

struct machine_view {
    uint64_t pc, sp, thread_pointer;
    long system_call; /* that it is in or has just left, or -1 */
    uint64_t arguments[6];
    long result;
    bool was_waiting; /* the stop has interrupted that call */
    uint64_t dwarf[MACHINE_MAX_DWARF_REGISTERS];
    unsigned dwarf_count;
};

struct machine_view machine_view(const struct user_regs_struct *registers);
void machine_set_pc(struct user_regs_struct *registers, uint64_t pc);

/* Copies the vector registers of a stopped thread, among other state, as far as there is room.
 * Returns how many bytes that is. */
size_t machine_vectors(pid_t id, void *out, size_t bytes);

/* Has a call that failed with EINTR start again, unless a signal handler runs first. Returns
 * whether it has changed anything. */
bool machine_hide_interruption(struct user_regs_struct *registers);

/* For a thread that is entering a call: has it leave the kernel, and then make the call anew. */
void machine_postpone_call(struct user_regs_struct *registers);

/* Makes it so that the thread has just left `call` with `result`. */
void machine_set_call(struct user_regs_struct *registers, const struct system_call *call,
                      long result);

/* Whether the call waits for the outside world, so that libc holds no lock of malloc's or the
 * loader's during it. A read() or a futex may or may not. */
bool machine_is_idle_call(long system_call);

/* What the stub is given, and what it leaves. */
struct stub_request {
    uint64_t errno_location; /* libc's function */
    int64_t dlerror_offset;  /* of the word behind dlerror(), from errno */
    uint64_t function, on_zero;
    uint64_t arguments[6];
    uint64_t result, on_zero_result;
    int64_t error;
    uint64_t done;           /* becomes the address of the request */
    struct timespec timeout; /* how long it then waits for the tracer */

    /* If there is a lock, the function is called only if the mutex can be had by that time. */
    uint64_t lock, timed_lock, unlock; /* the mutex, and libc's functions */
    struct timespec lock_deadline;
    int64_t lock_error;
};

/* On the stack of a thread that does the rest of a system call. */
struct remainder_frame {
    struct system_call original;
    uint64_t pc, flags, sp; /* with which the thread had left that call */
    struct call_remainder remainder;
};

/* Code that may be copied anywhere. From its start it carries out a `struct stub_request`, puts
 * errno and dlerror() back, waits, and then returns as a signal handler does. Its second part does
 * the calls of a `struct remainder_frame`, and goes on where the original call would have. */
struct machine_stub {
    const char *code;
    size_t bytes;         /* a multiple of 8 */
    size_t remainder_end; /* the offset of a thread that is in one of those calls */
};

struct machine_stub machine_stub(void);

/* Notes the thread's state in the frame, which it is to have at `address`. Then moves it to
 * the stub's system call, which machine_set_call() chooses. */
void machine_enter_remainder(struct user_regs_struct *registers, uint64_t stub,
                             struct remainder_frame *frame, uint64_t address);
/* The reverse: makes it so that the original call has just ended with `result`. */
void machine_leave_remainder(struct user_regs_struct *registers,
                             const struct remainder_frame *frame, long result);

/* What restores a thread that is making a call. */
struct saved_context {
    uint64_t stub, request; /* addresses */
    uint64_t signal_mask;
    uint64_t frame; /* this and the rest are set by machine_enter_stub() */
    void *vectors;
    size_t vector_bytes;
};

/* Writes a signal frame for the thread's present state below `request`, and points it at the stub.
 * From then on it needs no tracer to return. The caller frees `vectors`. */
bool machine_enter_stub(const struct stopped_thread *thread, struct saved_context *saved);

/* Gives a halted thread the registers that it had. */
bool machine_restore(const struct stopped_thread *thread, const struct saved_context *saved);

#endif
