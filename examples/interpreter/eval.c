/* Evaluation, with closures and tail calls. */
#include "examples/interpreter/lisp.h"

/* The registers of one call to eval(), which roots them. */
struct frame {
    value form, scope;
};

static value quote_form, if_form, define_form, set_form, lambda_form;

void define_forms(void)
{
    quote_form = intern("quote");
    if_form = intern("if");
    define_form = intern("define");
    set_form = intern("set!");
    lambda_form = intern("lambda");
}

bool is_assignment(value form)
{
    return has_tag(form, TAG_PAIR) && (car(form) == define_form || car(form) == set_form);
}

static value *variable(value name, value scope)
{
    struct symbol *symbol = as(name, &symbol_type);
    for (; scope != NIL; scope = cdr(scope))
        if (car(car(scope)) == name)
            return &as_pair(car(scope))->cdr;
    if (!symbol->defined)
        fail("not defined: ", symbol->name);
    return &symbol->global;
}

static value make_closure(const struct frame *frame)
{
    struct procedure *closure = checked(memgc_new(mutator, &closure_type));
    closure->parameters = car(cdr(frame->form));
    closure->body = cdr(cdr(frame->form));
    closure->scope = frame->scope;
    return box(closure, TAG_PROCEDURE);
}

static value assign(struct frame *frame)
{
    value name = car(cdr(frame->form));
    struct symbol *symbol = as(name, &symbol_type);
    value assigned = eval(car(cdr(cdr(frame->form))), frame->scope);
    bool defines = car(frame->form) == define_form;
    symbol->defined |= defines;
    MEMGC_SET(mutator, *variable(name, defines ? NIL : frame->scope), assigned);
    return NIL;
}

/* Binds the arguments above stack[base], runs all of the closure's body but its last form, and
 * leaves that in the frame. */
static void enter(struct frame *frame, size_t base)
{
    const struct procedure *closure = unbox(machine->stack[base]);
    size_t next = base + 1;
    frame->scope = closure->scope;
    for (frame->form = closure->parameters; frame->form != NIL && next < machine->top; next++) {
        value binding = cons(car(frame->form), machine->stack[next]);
        frame->scope = cons(binding, frame->scope);
        frame->form = cdr(frame->form);
    }
    if (frame->form != NIL || next < machine->top)
        fail("wrong number of arguments", "");
    closure = unbox(machine->stack[base]);
    machine->top = base;
    for (frame->form = closure->body; cdr(frame->form) != NIL; frame->form = cdr(frame->form))
        eval(car(frame->form), frame->scope);
    frame->form = car(frame->form);
}

static value call_primitive(const struct procedure *primitive, size_t base)
{
    if (machine->top - base - 1 != primitive->arity)
        fail("wrong number of arguments", "");
    value result = primitive->call(&machine->stack[base + 1]);
    machine->top = base;
    return result;
}

static value run(struct frame *frame)
{
    while (has_tag(frame->form, TAG_PAIR)) {
        value head = car(frame->form);
        if (head == quote_form)
            return car(cdr(frame->form));
        if (head == lambda_form)
            return make_closure(frame);
        if (is_assignment(frame->form))
            return assign(frame);
        if (head == if_form) {
            bool holds = eval(car(cdr(frame->form)), frame->scope) != NIL;
            value branches = cdr(cdr(frame->form));
            frame->form = car(holds ? branches : cdr(branches));
            continue;
        }
        size_t base = machine->top;
        for (; frame->form != NIL; frame->form = cdr(frame->form))
            push(eval(car(frame->form), frame->scope));
        if (!has_tag(machine->stack[base], TAG_PROCEDURE))
            fail("expected a procedure", "");
        const struct procedure *procedure = unbox(machine->stack[base]);
        if (procedure->call)
            return call_primitive(procedure, base);
        enter(frame, base);
    }
    return is_a(frame->form, &symbol_type) ? *variable(frame->form, frame->scope) : frame->form;
}

value eval(value form, value scope)
{
    struct frame frame = {form, scope};
    memgc_scope roots = memgc_scope_open(mutator);
    memgc_root(mutator, &frame.form);
    memgc_root(mutator, &frame.scope);
    descend();
    value result = run(&frame);
    machine->depth--;
    memgc_scope_close(mutator, roots);
    return result;
}
