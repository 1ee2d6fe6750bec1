/* Functions are planned, patched in this process, and called. */
#include "tools/attach/patch_plan.h"
#include "tests/support/unit.h"
#include "tools/support/memory.h"

#include <string.h>
#include <sys/mman.h>

/* In the page, the function is first. A number and a function that adds 7 are there for its use. */
enum { NUMBER_AT = 0x40, HELPER_AT = 0x60, POINTER_AT = 0x70, TRAMPOLINE_AT = 0x800, NOP = 0x90 };

typedef long function(long argument);

struct sample {
    const char *code;
    size_t bytes;
    size_t jump_at;
    const char *problem;
};

#define CODE(text) text, sizeof(text) - 1

static const struct sample patchable[] = {
    /* push %r12; push %rbp; push %rbx; mov %rdi,%rax; pop %rbx; pop %rbp; pop %r12; ret */
    {CODE("\x41\x54\x55\x53\x48\x89\xf8\x5b\x5d\x41\x5c\xc3"), 2, NULL},
    /* test %rdi,%rdi; je 1f; lea 1(%rdi),%rax; ret; 1: mov $9,%eax; ret */
    {CODE("\x48\x85\xff\x74\x05\x48\x8d\x47\x01\xc3\xb8\x09\0\0\0\xc3"), 3, NULL},
    /* endbr64; mov number(%rip),%rax; add %rdi,%rax; ret */
    {CODE("\xf3\x0f\x1e\xfa\x48\x8b\x05\x35\0\0\0\x48\x01\xf8\xc3"), 4, NULL},
    /* cmpb $42,number(%rip); jne 1f; mov %rdi,%rax; ret; 1: xor %eax,%eax; ret */
    {CODE("\x80\x3d\x39\0\0\0\x2a\x0f\x85\x04\0\0\0\x48\x89\xf8\xc3\x31\xc0\xc3"), 7, NULL},
    /* sub $8,%rsp; call helper; add $8,%rsp; ret */
    {CODE("\x48\x83\xec\x08\xe8\x57\0\0\0\x48\x83\xc4\x08\xc3"), 4, NULL},
    /* push %rax; call *pointer(%rip); pop %rcx; ret */
    {CODE("\x50\xff\x15\x69\0\0\0\x59\xc3"), 1, NULL},
    /* mov $SYS_getpid,%eax; syscall; add %rdi,%rax; ret */
    {CODE("\xb8\x27\0\0\0\x0f\x05\x48\x01\xf8\xc3"), 5, NULL},
    /* jmp helper, which needs the padding */
    {CODE("\xeb\x5e"), 0, NULL},
    /* add $1,%rdi, which cannot be repeated; jmp helper */
    {CODE("\x48\x83\xc7\x01\xeb\x5a"), 0, NULL},
    /* mov $0,%eax; 1: add $2,%rax; dec %rdi; jg 1b; ret */
    {CODE("\xb8\0\0\0\0\x48\x83\xc0\x02\x48\xff\xcf\x7f\xf7\xc3"), 0, NULL},
};

static const struct sample refused[] = {
    {CODE("\xcc\x54\x55\x53\x48\x89\xf8\xc3"), 0, "breakpoint"},
    {CODE("\xf3\x0f\x1e\xfa\xcc\x53\x48\x89\xf8\xc3"), 0, "breakpoint"},
    /* no instruction; a syscall at the end; call *%rdi; jrcxz */
    {CODE("\x55\x06\x90\x90\x90\x90\xc3"), 0, "cannot move"},
    {CODE("\x83\xc0\x01\x0f\x05\x90\x90\xc3"), 0, "cannot move"},
    {CODE("\x50\xff\xd7\x59\x90\x90\xc3"), 0, "cannot move"},
    {CODE("\xe3\x05\x90\x90\x90\x90\x90\xc3"), 0, "cannot move"},
    /* xor %eax,%eax; 1: add $2,%rax; dec %rdi; jg 1b; ret, also behind an unknown byte */
    {CODE("\x31\xc0\x48\x83\xc0\x02\x48\xff\xcf\x7f\xf7\xc3"), 0, "jumps back"},
    {CODE("\x31\xc0\x48\x83\xc0\x02\x90\x06\xb8\x7f\xf7\xc3\x90"), 0, "jumps back"},
    {CODE(""), 0, "no size"},
};

static uint8_t *page;
static function *original;
static int wrapped_calls;

static long wrapper(long argument)
{
    wrapped_calls++;
    return original(argument);
}

static struct entry place(const struct sample *sample)
{
    page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert_ptr_ne(page, MAP_FAILED);
    memset(page, NOP, NUMBER_AT);
    memcpy(page, sample->code, sample->bytes);
    page[NUMBER_AT] = 42;
    memcpy(page + HELPER_AT, (const uint8_t[]){0x48, 0x8d, 0x47, 0x07, 0xc3}, 5);
    *(void **)(page + POINTER_AT) = page + HELPER_AT;
    wrapped_calls = 0;
    return (struct entry){.function = range_at((uintptr_t)page, sample->bytes),
                          .wrapper = (uintptr_t)wrapper,
                          .trampoline = (uintptr_t)page + TRAMPOLINE_AT};
}

static struct patch_plan patch(const struct entry *entry)
{
    struct patch_plan plan;
    ck_assert_pstr_eq(patch_plan_make(entry, page, &plan), NULL);
    ck_assert_mem_eq((void *)plan.patch.address, plan.patch.replaced, ENTRY_JUMP_BYTES);
    memcpy((void *)entry->trampoline, plan.trampoline, plan.trampoline_bytes);
    memcpy((void *)plan.patch.address, plan.patch.jump, ENTRY_JUMP_BYTES);
    original = (function *)plan.original;
    return plan;
}

START_TEST(a_patched_function_passes_through_its_wrapper_and_gives_the_same_results)
{
    struct entry entry = place(&patchable[_i]);
    function *call = (function *)page;
    long of_zero = call(0), of_five = call(5);
    ck_assert_uint_eq(patch(&entry).patch.address, (uintptr_t)page + patchable[_i].jump_at);
    ck_assert_int_eq(call(0), of_zero);
    ck_assert_int_eq(call(5), of_five);
    ck_assert_int_eq(wrapped_calls, 2);
}
END_TEST

START_TEST(what_cannot_be_moved_is_refused)
{
    struct entry entry = place(&refused[_i]);
    const char *problem = patch_plan_make(&entry, page, &(struct patch_plan){0});
    ck_assert_msg(problem && strstr(problem, refused[_i].problem), "%s", problem);
}
END_TEST

START_TEST(the_next_function_is_no_padding)
{
    struct entry entry = place(&(struct sample){CODE("\xc3\x55\x53\x5b\x5d\xc3"), 0, NULL});
    entry.function.end = entry.function.start + 1;
    ck_assert_pstr_eq(patch_plan_make(&entry, page, &(struct patch_plan){0}),
                      "is shorter than a jump");
}
END_TEST

START_TEST(a_distant_trampoline_is_refused)
{
    struct entry entry = place(patchable);
    entry.trampoline += UINT64_C(1) << 32;
    ck_assert_ptr_nonnull(patch_plan_make(&entry, page, &(struct patch_plan){0}));
}
END_TEST

START_TEST(only_the_calls_of_ignored_callers_go_past_the_wrapper)
{
    struct entry entry = place(patchable);
    entry.ignored_callers = range_at((uintptr_t)page + HELPER_AT, 16);
    patch(&entry);
    /* push %rax; call function; pop %rcx; ret */
    memcpy(page + HELPER_AT, (const uint8_t[]){0x50, 0xe8, 0x9a, 0xff, 0xff, 0xff, 0x59, 0xc3}, 8);
    ck_assert_int_eq(((function *)(page + HELPER_AT))(3), 3);
    ck_assert_int_eq(wrapped_calls, 0);
    ck_assert_int_eq(((function *)page)(3), 3);
    ck_assert_int_eq(wrapped_calls, 1);
}
END_TEST

START_TEST(each_instruction_inside_the_jump_has_a_copy)
{
    struct entry entry = place(patchable);
    struct patch_plan plan = patch(&entry);
    ck_assert_uint_eq(plan.move_count, 2);
    for (size_t i = 0; i < plan.move_count; i++) {
        ck_assert_uint_eq(plan.moves[i].from, (uintptr_t)page + 3 + i);
        ck_assert_uint_eq(plan.moves[i].to, plan.original + 3 + i);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests,
                        a_patched_function_passes_through_its_wrapper_and_gives_the_same_results, 0,
                        LENGTH_OF(patchable));
    tcase_add_loop_test(tests, what_cannot_be_moved_is_refused, 0, LENGTH_OF(refused));
    tcase_add_test(tests, the_next_function_is_no_padding);
    tcase_add_test(tests, a_distant_trampoline_is_refused);
    tcase_add_test(tests, only_the_calls_of_ignored_callers_go_past_the_wrapper);
    tcase_add_test(tests, each_instruction_inside_the_jump_has_a_copy);
}
