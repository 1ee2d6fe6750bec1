#include "tools/target/thread_stack.h"

#include "tools/target/machine.h"

#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>

enum {
    DESCRIPTOR_WORDS = 256, /* of glibc's struct pthread, which is longer */
    MOST_BYTES_ABOVE = 64 * 1024,
    GUARD_GAP_BYTES = 1 << 20, /* that the kernel keeps free below the first stack */
};

/* glibc keeps a thread's descriptor at the top of its stack. The start, the size and the guard's
 * size are neighbours there, at a place that differs between versions. The map does not show these
 * bounds, since from glibc 2.42 the guard is no mapping of its own. */
static struct span later_stack(pid_t id, uint64_t thread_pointer)
{
    uint64_t words[DESCRIPTOR_WORDS];
    if (!proc_read(id, thread_pointer, words, sizeof words))
        return (struct span){0};
    for (size_t i = DESCRIPTOR_WORDS - 2; i-- > 0;) {
        uint64_t start = words[i], end = start + words[i + 1], guard_bytes = words[i + 2];
        if (start != 0 && start < thread_pointer && guard_bytes < thread_pointer - start &&
            end - thread_pointer - sizeof words < MOST_BYTES_ABOVE)
            return (struct span){start + guard_bytes, thread_pointer};
    }
    return (struct span){0};
}

static uint64_t stack_limit_bytes(pid_t id)
{
    static const char key[] = "Max stack size";
    char *text = proc_text(id, "limits");
    const char *line = text ? strstr(text, key) : NULL;
    uint64_t bytes = 0;
    if (line) {
        line += strlen(key) + strspn(line + strlen(key), " ");
        bytes = *line == 'u' ? UINT64_MAX : strtoull(line, NULL, 10);
    }
    free(text);
    return bytes;
}

/* `stack` may have grown since the map was read. */
static bool first_stack_reaches(pid_t id, const struct area *stack, uint64_t address)
{
    return address >= stack->span.start || (address >= stack[-1].span.end + GUARD_GAP_BYTES &&
                                            stack->span.end - address <= stack_limit_bytes(id));
}

bool thread_stack_has(const struct modules *modules, const struct stopped_thread *thread,
                      uint64_t bytes)
{
    struct machine_view view = machine_view(&thread->registers);
    const struct area *area = SPAN_ABOVE(modules->mappings.items, modules->mappings.count, view.sp);
    if (area && area > modules->mappings.items && strcmp(area->name, "[stack]") == 0 &&
        first_stack_reaches(thread->id, area, view.sp - bytes))
        return true;
    struct span stack = later_stack(thread->id, view.thread_pointer);
    return span_holds(stack, view.sp) && view.sp - stack.start >= bytes;
}

void thread_stack_extend(pid_t id, uint64_t address)
{
    ptrace(PTRACE_PEEKDATA, id, address, 0L);
}
