/* lisp [FILE]
 *
 * A small Lisp with closures and tail calls, which prints the value of each form that is not a
 * definition. It has quote, if, define, set! and lambda, and a few primitives.
 *
 * It shows what a language runtime needs: integers are immediates, a scanner gives the collector
 * the VM's stack, and an error unwinds with longjmp.
 */
#include <memgc.h>

#include <ctype.h>
#include <err.h>
#include <inttypes.h>
#include <setjmp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STACK_SLOTS = 1 << 16, MAX_DEPTH = 10000, MAX_TOKEN_BYTES = 256 };

/* NULL is both the empty list and false. */
typedef void *value;

struct pair {
    value car, cdr;
};

struct symbol {
    value global;
    struct symbol *next;
    bool defined;
    char name[];
};

struct closure {
    value parameters, body;
    value scope; /* a list of (symbol . value) */
};

struct primitive {
    value (*call)(value *arguments);
    size_t arity;
};

static const struct memgc_field pair_fields[] = {
    MEMGC_FIELD(struct pair, car),
    MEMGC_FIELD(struct pair, cdr),
};
static const struct memgc_field symbol_fields[] = {
    MEMGC_FIELD(struct symbol, global),
    MEMGC_FIELD(struct symbol, next),
};
static const struct memgc_field closure_fields[] = {
    MEMGC_FIELD(struct closure, parameters),
    MEMGC_FIELD(struct closure, body),
    MEMGC_FIELD(struct closure, scope),
};
static const struct memgc_type pair_type = MEMGC_STRUCT("pair", struct pair, pair_fields);
static const struct memgc_type symbol_type = MEMGC_STRUCT("symbol", struct symbol, symbol_fields);
static const struct memgc_type closure_type =
    MEMGC_STRUCT("closure", struct closure, closure_fields);
static const struct memgc_type primitive_type = {.name = "primitive",
                                                 .size = sizeof(struct primitive)};

static struct memgc_mutator *mutator;
static struct memgc_handle *symbols;
static value stack[STACK_SLOTS];
static size_t top, depth;
static jmp_buf on_error;

/* Symbols are pinned, so these need no rooting beyond the symbol table. */
static struct symbol *quote_form, *if_form, *define_form, *set_form, *lambda_form, *truth;

static _Noreturn void fail(const char *problem, const char *detail)
{
    fflush(stdout);
    warnx("%s%s", problem, detail);
    longjmp(on_error, 1);
}

static void *checked(void *object)
{
    if (!object)
        fail("out of memory", "");
    return object;
}

static void scan_stack(struct memgc_visitor *visitor, void *context)
{
    (void)context;
    memgc_visit(visitor, stack, top);
}

static void push(value item)
{
    if (top == STACK_SLOTS)
        fail("stack overflow", "");
    stack[top++] = item;
}

static void descend(void)
{
    if (++depth > MAX_DEPTH)
        fail("too deeply nested", "");
}

static bool is_integer(value item)
{
    return (uintptr_t)item & 1;
}

static value from_integer(uintptr_t number)
{
    return (value)(number << 1 | 1);
}

static intptr_t to_integer(value item)
{
    if (!is_integer(item))
        fail("expected an integer", "");
    return (intptr_t)item >> 1;
}

static bool is_a(value item, const struct memgc_type *type)
{
    return item && !is_integer(item) && memgc_type_of(item) == type;
}

static void *as(value item, const struct memgc_type *type)
{
    if (!is_a(item, type))
        fail("expected a ", type->name);
    return item;
}

static value car(value pair)
{
    return ((struct pair *)as(pair, &pair_type))->car;
}

static value cdr(value pair)
{
    return ((struct pair *)as(pair, &pair_type))->cdr;
}

/* Replaces the top two items of the stack with their pair. */
static void cons_top(void)
{
    struct pair *pair = checked(memgc_new(mutator, &pair_type));
    *pair = (struct pair){stack[top - 2], stack[top - 1]};
    stack[--top - 1] = pair;
}

static value cons(value first, value rest)
{
    push(first);
    push(rest);
    cons_top();
    return stack[--top];
}

static struct symbol *intern(const char *name)
{
    struct symbol *symbol = memgc_handle_get(symbols);
    while (symbol && strcmp(symbol->name, name) != 0)
        symbol = symbol->next;
    if (!symbol) {
        symbol = checked(memgc_new_pinned(mutator, &symbol_type, strlen(name) + 1));
        memcpy(symbol->name, name, strlen(name));
        symbol->next = memgc_handle_get(symbols);
        memgc_handle_set(mutator, symbols, symbol);
    }
    return symbol;
}

/* Reading and printing. */

static int peek_past_space(FILE *input)
{
    int byte;
    for (bool comment = false; (byte = getc(input)) != EOF;) {
        comment = byte == ';' || (comment && byte != '\n');
        if (!comment && !isspace(byte))
            break;
    }
    return ungetc(byte, input);
}

static value read_atom(FILE *input)
{
    char token[MAX_TOKEN_BYTES], *end;
    size_t length = 0;
    int byte = getc(input);
    for (; byte != EOF && !isspace(byte) && !strchr("()';", byte); byte = getc(input))
        if (length < sizeof token - 1)
            token[length++] = (char)byte;
    if (length == 0)
        fail(byte == EOF ? "the input ends inside a form" : "unexpected character", "");
    ungetc(byte, input);
    token[length] = '\0';
    intmax_t number = strtoimax(token, &end, 10);
    return *end ? intern(token) : from_integer((uintptr_t)number);
}

/* Pushes the form. */
static void read_form(FILE *input)
{
    int first = peek_past_space(input);
    if (first != '(' && first != '\'') {
        push(read_atom(input));
        return;
    }
    size_t base = top;
    getc(input);
    descend();
    if (first == '\'') {
        push(quote_form);
        read_form(input);
    } else {
        while (peek_past_space(input) != ')')
            read_form(input);
        getc(input);
    }
    depth--;
    for (push(NULL); top > base + 1;)
        cons_top();
}

static void print(value item)
{
    descend();
    if (is_integer(item)) {
        printf("%" PRIdPTR, to_integer(item));
    } else if (is_a(item, &symbol_type)) {
        fputs(((struct symbol *)item)->name, stdout);
    } else if (item && !is_a(item, &pair_type)) {
        printf("#<%s>", memgc_type_of(item)->name);
    } else {
        putchar('(');
        for (; is_a(item, &pair_type); item = cdr(item)) {
            print(car(item));
            if (cdr(item))
                fputs(is_a(cdr(item), &pair_type) ? " " : " . ", stdout);
        }
        if (item)
            print(item);
        putchar(')');
    }
    depth--;
}

/* Evaluation. */

static value eval(value form, value scope);

static value *variable(value name, value scope)
{
    struct symbol *symbol = as(name, &symbol_type);
    for (; scope; scope = cdr(scope))
        if (car(car(scope)) == symbol)
            return &((struct pair *)car(scope))->cdr;
    if (!symbol->defined)
        fail("not defined: ", symbol->name);
    return &symbol->global;
}

static value make_closure(value definition, value scope)
{
    push(definition);
    push(scope);
    struct closure *closure = checked(memgc_new(mutator, &closure_type));
    top -= 2;
    *closure = (struct closure){car(stack[top]), cdr(stack[top]), stack[top + 1]};
    return closure;
}

/* The registers of one call to eval(), which roots them. */
struct frame {
    value form, scope;
};

static void assign(struct frame *frame)
{
    struct symbol *name = as(car(cdr(frame->form)), &symbol_type);
    value assigned = eval(car(cdr(cdr(frame->form))), frame->scope);
    bool defines = car(frame->form) == define_form;
    name->defined |= defines;
    MEMGC_SET(mutator, *variable(name, defines ? NULL : frame->scope), assigned);
}

/* Binds the arguments above stack[base], runs all of the closure's body but its last form, and
 * leaves that in the frame. */
static void enter(struct frame *frame, size_t base)
{
    const struct closure *closure = as(stack[base], &closure_type);
    size_t next = base + 1;
    frame->scope = closure->scope;
    for (frame->form = closure->parameters; frame->form && next < top; next++) {
        value binding = cons(car(frame->form), stack[next]);
        frame->scope = cons(binding, frame->scope);
        frame->form = cdr(frame->form);
    }
    if (frame->form || next < top)
        fail("wrong number of arguments", "");
    frame->form = ((struct closure *)stack[base])->body;
    for (top = base; cdr(frame->form); frame->form = cdr(frame->form))
        eval(car(frame->form), frame->scope);
    frame->form = car(frame->form);
}

static value run(struct frame *frame)
{
    while (is_a(frame->form, &pair_type)) {
        value head = car(frame->form);
        if (head == quote_form)
            return car(cdr(frame->form));
        if (head == lambda_form)
            return make_closure(cdr(frame->form), frame->scope);
        if (head == define_form || head == set_form) {
            assign(frame);
            return NULL;
        }
        if (head == if_form) {
            bool holds = eval(car(cdr(frame->form)), frame->scope) != NULL;
            value branches = cdr(cdr(frame->form));
            frame->form = car(holds ? branches : cdr(branches));
            continue;
        }
        size_t base = top;
        for (; frame->form; frame->form = cdr(frame->form))
            push(eval(car(frame->form), frame->scope));
        if (is_a(stack[base], &primitive_type)) {
            const struct primitive *primitive = stack[base];
            if (top - base - 1 != primitive->arity)
                fail("wrong number of arguments", "");
            value result = primitive->call(&stack[base + 1]);
            top = base;
            return result;
        }
        enter(frame, base);
    }
    return is_a(frame->form, &symbol_type) ? *variable(frame->form, frame->scope) : frame->form;
}

static value eval(value form, value scope)
{
    struct frame frame = {form, scope};
    memgc_scope roots = memgc_scope_open(mutator);
    memgc_root(mutator, &frame.form);
    memgc_root(mutator, &frame.scope);
    descend();
    value result = run(&frame);
    depth--;
    memgc_scope_close(mutator, roots);
    return result;
}

/* Primitives. Arithmetic wraps round. */

static value add(value *arguments)
{
    return from_integer((uintptr_t)to_integer(arguments[0]) + to_integer(arguments[1]));
}

static value subtract(value *arguments)
{
    return from_integer((uintptr_t)to_integer(arguments[0]) - to_integer(arguments[1]));
}

static value multiply(value *arguments)
{
    return from_integer((uintptr_t)to_integer(arguments[0]) * to_integer(arguments[1]));
}

static value less(value *arguments)
{
    return to_integer(arguments[0]) < to_integer(arguments[1]) ? truth : NULL;
}

static value same(value *arguments)
{
    return arguments[0] == arguments[1] ? truth : NULL;
}

static value call_cons(value *arguments)
{
    return cons(arguments[0], arguments[1]);
}

static value call_car(value *arguments)
{
    return car(arguments[0]);
}

static value call_cdr(value *arguments)
{
    return cdr(arguments[0]);
}

static void define_globals(void)
{
    static const struct {
        const char *name;
        struct primitive primitive;
    } table[] = {
        {"+", {add, 2}},  {"-", {subtract, 2}},     {"*", {multiply, 2}},   {"<", {less, 2}},
        {"=", {same, 2}}, {"cons", {call_cons, 2}}, {"car", {call_car, 1}}, {"cdr", {call_cdr, 1}},
    };
    symbols = checked(memgc_handle_new(mutator, "symbols", NULL));
    for (size_t i = 0; i < sizeof table / sizeof *table; i++) {
        struct symbol *symbol = intern(table[i].name);
        struct primitive *primitive = checked(memgc_new(mutator, &primitive_type));
        *primitive = table[i].primitive;
        MEMGC_SET(mutator, symbol->global, primitive);
        symbol->defined = true;
    }
    quote_form = intern("quote");
    if_form = intern("if");
    define_form = intern("define");
    set_form = intern("set!");
    lambda_form = intern("lambda");
    truth = intern("t");
}

/* Returns false after an error. */
static bool run_one_form(FILE *input)
{
    memgc_scope roots = memgc_scope_open(mutator);
    if (setjmp(on_error) != 0) {
        memgc_scope_close(mutator, roots);
        top = depth = 0;
        return false;
    }
    if (!symbols)
        define_globals();
    read_form(input);
    value form = stack[--top];
    bool quiet = is_a(form, &pair_type) && (car(form) == define_form || car(form) == set_form);
    value result = eval(form, NULL);
    if (!quiet) {
        print(result);
        putchar('\n');
    }
    return true;
}

int main(int argc, char **argv)
{
    FILE *input = argc > 1 ? fopen(argv[1], "r") : stdin;
    if (!input)
        err(EXIT_FAILURE, "%s", argv[1]);
    struct memgc_heap *heap;
    if (memgc_heap_create(NULL, &heap) != 0 || memgc_attach(heap, &mutator) != 0)
        errx(EXIT_FAILURE, "%s", memgc_error());
    if (memgc_scanner_add(mutator, "VM stack", scan_stack, NULL) != 0)
        errx(EXIT_FAILURE, "out of memory");

    bool succeeded = true;
    while (peek_past_space(input) != EOF)
        succeeded &= run_one_form(input);
    memgc_heap_destroy(heap);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
