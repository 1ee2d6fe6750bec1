/* What the parts of the interpreter share. */
#ifndef EXAMPLES_INTERPRETER_LISP_H
#define EXAMPLES_INTERPRETER_LISP_H

#include "examples/interpreter/value.h"

#include <setjmp.h>
#include <stdio.h>

enum { STACK_SLOTS = 1 << 16 };

/* One line of evaluation: the program's own, or a coroutine's. */
struct machine {
    value *stack; /* STACK_SLOTS of them */
    size_t top;
    size_t depth;
    jmp_buf on_error;
    struct machine *caller; /* that waits for this one to yield */
};

extern struct memgc_mutator *mutator;
extern struct machine *machine; /* that is running */

/* machine.c */
_Noreturn void fail(const char *problem, const char *detail);
void *checked(void *object);
void push(value item);
value pop(void);
void descend(void);
void scan_machines(struct memgc_visitor *visitor, void *context);

/* syntax.c; the first returns EOF or the next byte, and the second pushes the form. */
int peek_past_space(FILE *input);
void read_form(FILE *input);
void print(value item);

/* eval.c */
void define_forms(void);
bool is_assignment(value form);
value eval(value form, value scope);

/* primitives.c */
void define_primitives(void);

/* coroutine.c; a primitive's arguments are on the stack, so they follow what moves. */
value coroutine_new(value *arguments);
value coroutine_resume(value *arguments);
value coroutine_yield(value *arguments);

/* table.c */
value table_new(value *arguments);
value table_get(value *arguments);
value table_put(value *arguments);
value table_count(value *arguments);

#endif
