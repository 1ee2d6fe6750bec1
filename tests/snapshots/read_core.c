/* read_core CORE BYTES TEXT: walks a core's heap, counts the blocks in use that have that size, and
 * looks for the text in the program's module. */
#include "tools/heaps/heap.h"
#include "tools/target/core_target.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

static void check(const char *problem)
{
    if (problem) {
        fprintf(stderr, "%s\n", problem);
        exit(EXIT_FAILURE);
    }
}

static bool has_text(struct target *target, struct span span, const char *text)
{
    static char contents[1 << 20];
    size_t bytes = MIN(span.end - span.start, sizeof contents);
    target_read(target, span.start, contents, bytes);
    return memmem(contents, bytes, text, strlen(text));
}

int main(int argc, char **argv)
{
    check(argc == 4 ? NULL : "usage: read_core CORE BYTES TEXT");
    static struct process_layout layout;
    check(core_target_open(open(argv[1], O_RDONLY), NULL, &layout.target));
    struct target *target = layout.target;
    process_layout_find(&layout);
    static struct heap heap = {.layout = &layout};
    check(heap_walk(&heap, ALLOCATOR_MALLOC));

    size_t count = 0;
    for (uint32_t i = 0; i < heap.blocks.count; i++) {
        struct span block = block_index_get(&heap.blocks, i).span;
        count += heap.blocks.kinds[i] == BLOCK_USED &&
                 block.end - block.start == strtoull(argv[2], NULL, 10);
    }
    const struct module *program = target->modules->program;
    const struct region *stack = target_region_at(target, target->threads[0].stack.start);
    check(program && stack ? NULL : "it has no program, or no stack");
    printf("%s, %zu thread on %s, %zu blocks, %s the text\n", basename(program->path),
           target->thread_count, stack->name, count,
           has_text(target, program->span, argv[3]) ? "has" : "lacks");
    return EXIT_SUCCESS;
}
