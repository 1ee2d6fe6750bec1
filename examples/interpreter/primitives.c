/* Numbers, pairs, and the table of all primitives. Integers wrap round. */
#include "examples/interpreter/lisp.h"

static value truth;

static double real(value item)
{
    if (!is_integer(item) && !is_float(item))
        fail("expected a number", "");
    return is_integer(item) ? (double)to_integer(item) : to_float(item);
}

static complex_number widen(value item)
{
    if (is_a(item, &complex_type))
        return *(complex_number *)unbox(item);
    return (complex_number){real(item), 0};
}

static value from_complex(complex_number number)
{
    complex_number *object = checked(memgc_new_aligned(mutator, &complex_type, 0));
    *object = number;
    return box(object, TAG_OBJECT);
}

static bool both_integers(const value *arguments)
{
    return is_integer(arguments[0]) && is_integer(arguments[1]);
}

static bool either_complex(const value *arguments)
{
    return is_a(arguments[0], &complex_type) || is_a(arguments[1], &complex_type);
}

static value add(value *arguments)
{
    if (both_integers(arguments))
        return from_integer((uintptr_t)arguments[0] + (uintptr_t)arguments[1]);
    complex_number sum = widen(arguments[0]) + widen(arguments[1]);
    return either_complex(arguments) ? from_complex(sum) : from_float(sum[0]);
}

static value subtract(value *arguments)
{
    if (both_integers(arguments))
        return from_integer((uintptr_t)arguments[0] - (uintptr_t)arguments[1]);
    complex_number difference = widen(arguments[0]) - widen(arguments[1]);
    return either_complex(arguments) ? from_complex(difference) : from_float(difference[0]);
}

static value multiply(value *arguments)
{
    if (both_integers(arguments))
        return from_integer((uintptr_t)arguments[0] * (uintptr_t)arguments[1]);
    complex_number a = widen(arguments[0]), b = widen(arguments[1]);
    if (!either_complex(arguments))
        return from_float(a[0] * b[0]);
    return from_complex(a[0] * b + a[1] * (complex_number){-b[1], b[0]});
}

static value divide(value *arguments)
{
    return from_float(real(arguments[0]) / real(arguments[1]));
}

static value make_complex(value *arguments)
{
    return from_complex((complex_number){real(arguments[0]), real(arguments[1])});
}

static value less(value *arguments)
{
    return real(arguments[0]) < real(arguments[1]) ? truth : NIL;
}

static value same(value *arguments)
{
    return arguments[0] == arguments[1] ? truth : NIL;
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

/* (swap-car! pair old new) changes the pair only if its car is still `old`. */
static value swap_car(value *arguments)
{
    value *slot = &as_pair(arguments[0])->car;
    return memgc_compare_exchange(mutator, slot, &arguments[1], arguments[2]) ? truth : NIL;
}

static value collect(value *arguments)
{
    (void)arguments;
    memgc_collect(mutator, MEMGC_FULL);
    return truth;
}

void define_primitives(void)
{
    static const struct {
        const char *name;
        struct procedure procedure;
    } table[] = {
        {"+", {.call = add, .arity = 2}},
        {"-", {.call = subtract, .arity = 2}},
        {"*", {.call = multiply, .arity = 2}},
        {"/", {.call = divide, .arity = 2}},
        {"<", {.call = less, .arity = 2}},
        {"=", {.call = same, .arity = 2}},
        {"complex", {.call = make_complex, .arity = 2}},
        {"cons", {.call = call_cons, .arity = 2}},
        {"car", {.call = call_car, .arity = 1}},
        {"cdr", {.call = call_cdr, .arity = 1}},
        {"swap-car!", {.call = swap_car, .arity = 3}},
        {"collect", {.call = collect, .arity = 0}},
        {"coroutine", {.call = coroutine_new, .arity = 1}},
        {"resume", {.call = coroutine_resume, .arity = 2}},
        {"yield", {.call = coroutine_yield, .arity = 1}},
        {"weak-table", {.call = table_new, .arity = 0}},
        {"get", {.call = table_get, .arity = 2}},
        {"put!", {.call = table_put, .arity = 3}},
        {"count", {.call = table_count, .arity = 1}},
    };
    for (size_t i = 0; i < sizeof table / sizeof *table; i++) {
        struct symbol *symbol = unbox(intern(table[i].name));
        MEMGC_SET(mutator, symbol->global, box(&table[i].procedure, TAG_PROCEDURE));
        symbol->defined = true;
    }
    truth = intern("t");
}
