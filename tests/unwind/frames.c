/* Every kind of frame and stack that one program can make for itself. */
#include <alloca.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <ucontext.h>

#include "runtime/unwind/unwind.h"
#include "tests/support/unit.h"
#include "tests/unwind/oracle.h"

#define NOINLINE __attribute__((noinline))

enum { STACK_BYTES = 1 << 20, GUARD_BYTES = 1 << 16 };

/* A chain of calls through frames of random kinds, which ends in `leaf`. */
struct chain {
    uint64_t random;
    int remaining;
    size_t (*leaf)(void);
};

static size_t descend(struct chain *chain);

static void escape(void *pointer)
{
    __asm__ volatile("" : : "r"(pointer) : "memory");
}

NOINLINE static size_t small_frame(struct chain *chain)
{
    return keep_frame(descend(chain));
}

NOINLINE static size_t large_frame(struct chain *chain)
{
    char buffer[20000];
    escape(buffer);
    return keep_frame(descend(chain));
}

NOINLINE static size_t variable_frame(struct chain *chain)
{
    escape(alloca(1 + test_random(&chain->random, 5000)));
    return keep_frame(descend(chain));
}

/* gcc describes this one with expressions, and clang keeps a base pointer. */
NOINLINE static size_t realigned_frame(struct chain *chain)
{
    _Alignas(128) char aligned[128];
    escape(aligned);
    escape(alloca(1 + test_random(&chain->random, 100)));
    return keep_frame(descend(chain));
}

/* Keeps many values across the call, so that the frame pointer holds one of them. */
NOINLINE static size_t crowded_frame(struct chain *chain)
{
    size_t a = keep_frame(1), b = keep_frame(2), c = keep_frame(3), d = keep_frame(4);
    size_t e = keep_frame(5), f = keep_frame(6), depth = descend(chain);
    return depth + keep_frame(a) + keep_frame(b) + keep_frame(c) + keep_frame(d) + keep_frame(e) +
           keep_frame(f) - 21;
}

struct comparison {
    struct chain *chain;
    size_t depth;
};

static int compare_by_descending(const void *a, const void *b, void *argument)
{
    struct comparison *comparison = argument;
    if (comparison->chain)
        comparison->depth = descend(comparison->chain);
    comparison->chain = NULL;
    return *(const int *)a - *(const int *)b;
}

NOINLINE static size_t libc_frames(struct chain *chain)
{
    struct comparison comparison = {chain, 0};
    int numbers[] = {2, 1};
    qsort_r(numbers, 2, sizeof *numbers, compare_by_descending, &comparison);
    return comparison.depth;
}

/* Like the loader's lazy resolver, this finds its frame through a register other than the two
 * that cached steps follow. */
size_t call_from_odd_frame(struct chain *chain, size_t (*function)(struct chain *));
#ifdef __x86_64__
__asm__(".pushsection .text\n call_from_odd_frame: .cfi_startproc\n"
        "push %rbx\n .cfi_def_cfa_offset 16\n .cfi_offset %rbx, -16\n"
        "mov %rsp, %rbx\n .cfi_def_cfa_register %rbx\n"
        "and $-64, %rsp\n call *%rsi\n mov %rbx, %rsp\n"
        "pop %rbx\n .cfi_def_cfa %rsp, 8\n .cfi_restore %rbx\n"
        "ret\n .cfi_endproc\n .popsection");
#else
__asm__(".pushsection .text\n .balign 4\n call_from_odd_frame: .cfi_startproc\n"
        "stp x19, x30, [sp, -16]!\n .cfi_def_cfa_offset 16\n"
        ".cfi_offset x19, -16\n .cfi_offset x30, -8\n"
        "mov x19, sp\n .cfi_def_cfa_register x19\n"
        "sub sp, sp, 64\n blr x1\n mov sp, x19\n"
        "ldp x19, x30, [sp], 16\n .cfi_def_cfa sp, 0\n .cfi_restore x19\n .cfi_restore x30\n"
        "ret\n .cfi_endproc\n .popsection");
#endif

NOINLINE static size_t odd_frame(struct chain *chain)
{
    return keep_frame(call_from_odd_frame(chain, descend));
}

static size_t descend(struct chain *chain)
{
    static size_t (*const kinds[])(struct chain *) = {
        small_frame,   large_frame, variable_frame, realigned_frame,
        crowded_frame, libc_frames, odd_frame,
    };
    if (chain->remaining-- == 0)
        return chain->leaf();
    return kinds[test_random(&chain->random, sizeof kinds / sizeof *kinds)](chain);
}

static size_t run_chain(uint64_t seed, int length, size_t (*leaf)(void))
{
    struct chain chain = {seed, length, leaf};
    return descend(&chain);
}

/* Returns its argument, or NULL after a disagreement. */
static void *check_random_chains(void *salt)
{
    for (int i = 0; i < 200; i++)
        if (run_chain(test_seed() + (uintptr_t)salt + i, i % 20, agreed_depth) <= (size_t)i % 20)
            return NULL;
    return salt;
}

START_TEST(agrees_with_libgcc_on_random_chains_of_frames)
{
    ck_assert_ptr_nonnull(check_random_chains((void *)1));
}

START_TEST(agrees_in_threads_that_share_the_cache)
{
    pthread_t threads[4];
    for (uintptr_t i = 0; i < 4; i++)
        ck_assert_int_eq(
            pthread_create(&threads[i], NULL, check_random_chains, (void *)(1000 * i + 1)), 0);
    for (int i = 0; i < 4; i++) {
        void *result;
        pthread_join(threads[i], &result);
        ck_assert_ptr_nonnull(result);
    }
}

static struct stack captured;
static size_t capacity = ORACLE_CAPACITY;

NOINLINE static size_t capture(void)
{
    captured.count = memgc_unwind_from_caller(__builtin_return_address(0), captured.frames,
                                              capacity, &captured.cut);
    return captured.count;
}

START_TEST(says_cut_exactly_when_frames_do_not_fit)
{
    size_t depth = run_chain(1, 5, capture);
    ck_assert(!captured.cut);
    for (capacity = 0; capacity <= depth + 1; capacity++) {
        memset(&captured, 0, sizeof captured);
        ck_assert_uint_eq(run_chain(1, 5, capture), capacity < depth ? capacity : depth);
        ck_assert(captured.cut == (capacity < depth));
        ck_assert_uint_eq(captured.frames[captured.count], 0);
    }
    capacity = ORACLE_CAPACITY;
}

/* The loader calls this, from its own entry point. */
static bool cut_at_start_up = true;

static void capture_at_start_up(void)
{
    keep_frame(capture());
    cut_at_start_up = captured.cut;
}

__attribute__((section(".preinit_array"),
               used)) static void (*const start_up)(void) = capture_at_start_up;

START_TEST(a_stack_that_begins_in_the_loader_is_whole)
{
    ck_assert(!cut_at_start_up);
}

START_TEST(gives_a_caller_that_is_not_on_the_stack_alone)
{
    uintptr_t frames[8];
    bool cut = false;
    ck_assert_uint_eq(memgc_unwind_from_caller(&captured, frames, 8, &cut), 1);
    ck_assert_uint_eq(frames[0], (uintptr_t)&captured);
    ck_assert(cut);
}

/* A stack with a guard at both ends. */
static char *map_stack(void)
{
    char *area =
        mmap(NULL, STACK_BYTES + 2 * GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert_int_eq(mprotect(area + GUARD_BYTES, STACK_BYTES, PROT_READ | PROT_WRITE), 0);
    return area + GUARD_BYTES;
}

static void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};
    ck_assert_int_eq(sigaction(number, &action, NULL), 0);
}

static atomic_size_t depth_in_handler;

static void measure_depth(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info, (void)context;
    depth_in_handler = agreed_depth();
}

static size_t raise_signal(void)
{
    raise(SIGUSR1);
    return depth_in_handler;
}

START_TEST(crosses_a_signal_frame)
{
    handle(SIGUSR1, measure_depth, 0);
    ck_assert_uint_gt(run_chain(test_seed(), 10, raise_signal), 12);
}

START_TEST(crosses_from_an_alternate_signal_stack)
{
    stack_t alternate = {.ss_sp = map_stack(), .ss_size = STACK_BYTES}, before;
    ck_assert_int_eq(sigaltstack(&alternate, &before), 0);
    handle(SIGUSR1, measure_depth, SA_ONSTACK);
    ck_assert_uint_gt(run_chain(test_seed(), 10, raise_signal), 12);
    sigaltstack(&before, NULL);
}

static atomic_int interruptions, disagreements;

static void compare_from_context(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    struct stack ours, theirs;
    ours.count = memgc_unwind_from_signal(context, ours.frames, ORACLE_CAPACITY, &ours.cut);
    oracle_stack(ours.frames[0], &theirs);
    /* ThreadSanitizer delivers a signal late, with a context that is no longer on the stack.
     * And libgcc stops at a first frame that has no table, such as a PLT stub on aarch64. */
    disagreements += theirs.count > 1 && !stacks_equal(&ours, &theirs);
    interruptions++;
}

START_TEST(agrees_wherever_a_timer_interrupts)
{
    ck_assert_uint_gt(agreed_depth(), 0); /* libgcc sets itself up outside the handler */
    handle(SIGALRM, compare_from_context, SA_RESTART);
    for (uint64_t seed = test_seed(); interruptions < 500;) {
        int before = interruptions;
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 50 + seed % 50}, NULL);
        while (interruptions == before)
            run_chain(seed++, 8, capture);
    }
    ck_assert_int_eq(disagreements, 0);
}

static void run_coroutine(void)
{
    depth_in_handler = run_chain(test_seed(), 10, capture);
}

NOINLINE static void switch_to_new_coroutine(void)
{
    ucontext_t coroutine, back;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = map_stack(), .ss_size = STACK_BYTES};
    coroutine.uc_link = &back;
    makecontext(&coroutine, run_coroutine, 0);
    swapcontext(&back, &coroutine);
}

START_TEST(walks_a_coroutine_to_its_start)
{
    for (int i = 0; i < 3; i++) {
        switch_to_new_coroutine();
        ck_assert_uint_gt(depth_in_handler, 10);
        ck_assert(!captured.cut);
        ck_assert_uint_gt(agreed_depth(), 0);
    }
}

static void point_context(ucontext_t *context, uintptr_t pc, uintptr_t sp, uintptr_t fp)
{
#ifdef __x86_64__
    context->uc_mcontext.gregs[REG_RIP] = pc;
    context->uc_mcontext.gregs[REG_RSP] = sp;
    context->uc_mcontext.gregs[REG_RBP] = fp;
#else
    context->uc_mcontext.pc = pc;
    context->uc_mcontext.sp = sp;
    context->uc_mcontext.regs[29] = fp;
#endif
}

/* Real return addresses, pointers in and around the stack, and noise. */
static uintptr_t random_word(uint64_t *random, const char *stack)
{
    switch (test_random(random, 8)) {
    case 0:
        return test_random(random, UINT64_MAX);
    case 1:
        return -test_random(random, 64);
    case 2:
        return (uintptr_t)stack - 64 + test_random(random, 128);
    case 3:
        return (uintptr_t)stack + STACK_BYTES + 64 - test_random(random, 4096);
    default:
        return captured.frames[test_random(random, captured.count)];
    }
}

START_TEST(survives_corrupt_stacks_and_keeps_errno)
{
    uint64_t random = test_seed();
    char *stack = map_stack();
    run_chain(random, 30, capture);
    for (uintptr_t *word = (void *)stack; (char *)word < stack + STACK_BYTES; word++)
        *word = random_word(&random, stack);

    size_t deepest = 0;
    bool errno_kept = true;
    for (int i = 0; i < 20000; i++) {
        ucontext_t context = {0};
        uintptr_t pc = random_word(&random, stack) - 1, sp = random_word(&random, stack);
        point_context(&context, pc, i % 4 ? sp & -8 : sp, random_word(&random, stack));
        struct stack result;
        errno = EDOM;
        result.count = memgc_unwind_from_signal(&context, result.frames, 64, &result.cut);
        errno_kept &= errno == EDOM;
        deepest = result.count > deepest ? result.count : deepest;
    }
    ck_assert(errno_kept);
    ck_assert_uint_gt(deepest, 2);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, agrees_with_libgcc_on_random_chains_of_frames);
    tcase_add_test(tests, agrees_in_threads_that_share_the_cache);
    tcase_add_test(tests, says_cut_exactly_when_frames_do_not_fit);
    tcase_add_test(tests, a_stack_that_begins_in_the_loader_is_whole);
    tcase_add_test(tests, gives_a_caller_that_is_not_on_the_stack_alone);
    tcase_add_test(tests, crosses_a_signal_frame);
    tcase_add_test(tests, crosses_from_an_alternate_signal_stack);
    tcase_add_test(tests, agrees_wherever_a_timer_interrupts);
    tcase_add_test(tests, walks_a_coroutine_to_its_start);
    tcase_add_test(tests, survives_corrupt_stacks_and_keeps_errno);
}
