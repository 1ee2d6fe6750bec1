#include "runtime/unwind/stack_bounds.h"

#include <errno.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>

#if __has_include(<valgrind/valgrind.h>)
#include <valgrind/valgrind.h>
#else
#define VALGRIND_DISABLE_ERROR_REPORTING (void)0
#define VALGRIND_ENABLE_ERROR_REPORTING (void)0
#endif

enum {
    PAGE_BYTES = 4096, /* real pages are no smaller */
    /* A stack pointer further than this from what is known of the thread's stack is taken to be on
     * another one. The limit bounds the system calls of one walk. */
    MAX_GAP_BYTES = 16 << 20,
};

#define INITIAL_EXEC __attribute__((tls_model("initial-exec")))

_Thread_local struct address_range memgc_unwind_own_stack INITIAL_EXEC;

/* The highest unreadable page that was met below the thread's stack. */
static _Thread_local uintptr_t floor_page INITIAL_EXEC;

/* Has the kernel compare the page's first word, and then wake and move no waiters. Unlike mincore()
 * this sees guard pages, and unlike process_vm_readv() it is allowed in every sandbox. */
static bool page_is_readable(uintptr_t page)
{
    VALGRIND_DISABLE_ERROR_REPORTING; /* the word need not be initialised */
    long result = syscall(SYS_futex, page, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, page, 1);
    VALGRIND_ENABLE_ERROR_REPORTING;
    return result == 0 || errno == EAGAIN;
}

/* Returns where the readable pages from `page` on stop, looking no further than `end`. */
static uintptr_t readable_until(uintptr_t page, uintptr_t end)
{
    while (page < end && page_is_readable(page))
        page += PAGE_BYTES;
    return page;
}

/* Noted at start-up, before a seccomp filter of the program's can forbid getpid(). */
static _Atomic pthread_t main_thread;

__attribute__((constructor)) static void note_main_thread(void)
{
    if (gettid() == getpid())
        main_thread = pthread_self();
}

/* An address just above the thread's first frame. The kernel puts the auxiliary vector's data
 * there, and glibc a thread's descriptor. pthread_getattr_np() would allocate. */
static uintptr_t top_of_own_stack(void)
{
    bool is_main = main_thread ? pthread_equal(main_thread, pthread_self()) : gettid() == getpid();
    return is_main ? getauxval(AT_RANDOM) : (uintptr_t)pthread_self();
}

/* A signal handler may run this too, between any two steps: each leaves a range that is readable.
 */
void memgc_unwind_probe_own_stack(uintptr_t address)
{
    uintptr_t page = address & -(uintptr_t)PAGE_BYTES;
    struct address_range *own = &memgc_unwind_own_stack;
    if (own->end == 0) {
        uintptr_t top = top_of_own_stack();
        own->start = top;
        atomic_signal_fence(memory_order_seq_cst);
        own->end = top;
    }
    uintptr_t low = own->start;
    if (page <= floor_page || page >= low || low - page > MAX_GAP_BYTES)
        return;
    uintptr_t end = readable_until(page, low);
    if (end >= low)
        own->start = page;
    else if (end > page)
        floor_page = end;
}

bool memgc_unwind_is_in_callers(uintptr_t address)
{
    return (uintptr_t)__builtin_frame_address(0) < address && address < top_of_own_stack();
}

bool memgc_unwind_reach(struct address_range *readable, uintptr_t start, uintptr_t end)
{
    if (end < start || end - start > MAX_GAP_BYTES)
        return false;
    uintptr_t page = start & -(uintptr_t)PAGE_BYTES;
    memgc_unwind_probe_own_stack(page);
    struct address_range own = memgc_unwind_own_stack;
    if (range_covers(&own, start, end)) {
        *readable = own;
        return true;
    }
    bool adjoins = readable->end % PAGE_BYTES == 0 && range_covers(readable, start, start);
    uintptr_t high = readable_until(adjoins ? readable->end : page, end);
    if (high < end)
        return false;
    *readable = (struct address_range){adjoins ? readable->start : page, high};
    return true;
}
