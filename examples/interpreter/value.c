#include "examples/interpreter/lisp.h"

static const struct memgc_field pair_fields[] = {
    MEMGC_FIELD(struct pair, car),
    MEMGC_FIELD(struct pair, cdr),
};
static const struct memgc_field symbol_fields[] = {
    MEMGC_FIELD(struct symbol, global),
    MEMGC_FIELD(struct symbol, next),
};
static const struct memgc_field closure_fields[] = {
    MEMGC_FIELD(struct procedure, parameters),
    MEMGC_FIELD(struct procedure, body),
    MEMGC_FIELD(struct procedure, scope),
};
const struct memgc_type pair_type = MEMGC_STRUCT("pair", struct pair, pair_fields);
const struct memgc_type symbol_type = MEMGC_STRUCT("symbol", struct symbol, symbol_fields);
const struct memgc_type closure_type = MEMGC_STRUCT("closure", struct procedure, closure_fields);
const struct memgc_type complex_type = {.name = "complex", .size = sizeof(complex_number)};

void *as(value item, const struct memgc_type *type)
{
    if (!is_a(item, type))
        fail("expected a ", type->name);
    return unbox(item);
}

struct pair *as_pair(value item)
{
    if (!has_tag(item, TAG_PAIR))
        fail("expected a pair", "");
    return unbox(item);
}

value car(value pair)
{
    return as_pair(pair)->car;
}

value cdr(value pair)
{
    return as_pair(pair)->cdr;
}

void cons_top(void)
{
    struct pair *pair = checked(memgc_new(mutator, &pair_type));
    pair->cdr = pop();
    pair->car = pop();
    push(box(pair, TAG_PAIR));
}

value cons(value first, value rest)
{
    push(first);
    push(rest);
    cons_top();
    return pop();
}

value intern(const char *name)
{
    static struct memgc_handle *symbols;
    if (!symbols)
        symbols = checked(memgc_handle_new(mutator, "symbols", NIL));
    for (value known = memgc_handle_get(symbols); known != NIL;) {
        const struct symbol *symbol = unbox(known);
        if (strcmp(symbol->name, name) == 0)
            return known;
        known = symbol->next;
    }
    struct symbol *symbol = checked(memgc_new_pinned(mutator, &symbol_type, strlen(name) + 1));
    memcpy(symbol->name, name, strlen(name));
    symbol->next = memgc_handle_get(symbols);
    memgc_handle_set(mutator, symbols, box(symbol, TAG_OBJECT));
    return box(symbol, TAG_OBJECT);
}
