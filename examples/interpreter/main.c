/* lisp [FILE]
 *
 * A small Lisp, which prints the value of each form that is not a definition. It has quote, if,
 * define, set! and lambda, and the primitives that examples/tour.lisp shows.
 *
 * It uses all that libmemgc has for a language runtime; memgc-hosting(3) describes that.
 */
#include "examples/interpreter/lisp.h"

#include <err.h>
#include <stdlib.h>

static const struct memgc_options options = {
    .size = sizeof options,
    .box_mask = BOX_MASK,
    .box_tag = REFERENCE_BOX,
    .pointer_tags = 1 << TAG_OBJECT | 1 << TAG_PAIR | 1 << TAG_PROCEDURE,
    .flags = MEMGC_ONLY_BOXED |   /* a tiny double has the bits of an address */
             MEMGC_OUTSIDE_REFS | /* primitives are static */
             MEMGC_ALIGN_16 |     /* for complex numbers */
             MEMGC_COMPACT,       /* what must stay put is pinned */
};

/* Returns false after an error. */
static bool run_one_form(FILE *input)
{
    memgc_scope roots = memgc_scope_open(mutator);
    if (setjmp(machine->on_error) != 0) {
        memgc_scope_close(mutator, roots);
        machine->top = machine->depth = 0;
        return false;
    }
    read_form(input);
    value form = pop();
    bool quiet = is_assignment(form);
    value result = eval(form, NIL);
    if (!quiet) {
        print(result);
        putchar('\n');
    }
    return true;
}

static void define_globals(void)
{
    if (setjmp(machine->on_error) != 0)
        exit(EXIT_FAILURE);
    if (memgc_scanner_add(mutator, "VM stack", scan_machines, NULL) != 0)
        fail("out of memory", "");
    define_forms();
    define_primitives();
}

int main(int argc, char **argv)
{
    FILE *input = argc > 1 ? fopen(argv[1], "r") : stdin;
    if (!input)
        err(EXIT_FAILURE, "%s", argv[1]);
    struct memgc_heap *heap;
    if (memgc_heap_create(&options, &heap) != 0 || memgc_attach(heap, &mutator) != 0)
        errx(EXIT_FAILURE, "%s", memgc_error());
    define_globals();

    bool succeeded = true;
    while (peek_past_space(input) != EOF)
        succeeded &= run_one_form(input);
    memgc_heap_destroy(heap);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
