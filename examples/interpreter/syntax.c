/* Reading and printing. */
#include "examples/interpreter/lisp.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

enum { MAX_TOKEN_BYTES = 256 };

int peek_past_space(FILE *input)
{
    int byte;
    for (bool comment = false; (byte = getc(input)) != EOF;) {
        comment = byte == ';' || (comment && byte != '\n');
        if (!comment && !isspace(byte))
            break;
    }
    return ungetc(byte, input);
}

static value parse_atom(const char *token)
{
    char *end;
    intmax_t integer = strtoimax(token, &end, 10);
    if (!*end && to_integer(from_integer((uint64_t)integer)) == integer)
        return from_integer((uint64_t)integer);
    double number = strtod(token, &end);
    return !*end && strpbrk(token, "0123456789") ? from_float(number) : intern(token);
}

static value read_atom(FILE *input)
{
    char token[MAX_TOKEN_BYTES];
    size_t length = 0;
    int byte = getc(input);
    for (; byte != EOF && !isspace(byte) && !strchr("()';", byte); byte = getc(input))
        if (length < sizeof token - 1)
            token[length++] = (char)byte;
    if (length == 0)
        fail(byte == EOF ? "the input ends inside a form" : "unexpected character", "");
    ungetc(byte, input);
    token[length] = '\0';
    return parse_atom(token);
}

void read_form(FILE *input)
{
    int first = peek_past_space(input);
    if (first != '(' && first != '\'') {
        push(read_atom(input));
        return;
    }
    size_t base = machine->top;
    getc(input);
    descend();
    if (first == '\'') {
        push(intern("quote"));
        read_form(input);
    } else {
        while (peek_past_space(input) != ')')
            read_form(input);
        getc(input);
    }
    machine->depth--;
    for (push(NIL); machine->top > base + 1;)
        cons_top();
}

static void print_float(double number)
{
    char text[32];
    snprintf(text, sizeof text, "%.15g", number);
    printf("%s%s", text, strpbrk(text, ".en") ? "" : ".0");
}

static void print_list(value item)
{
    putchar('(');
    for (; has_tag(item, TAG_PAIR); item = cdr(item)) {
        print(car(item));
        if (cdr(item) != NIL)
            fputs(has_tag(cdr(item), TAG_PAIR) ? " " : " . ", stdout);
    }
    if (item != NIL)
        print(item);
    putchar(')');
}

void print(value item)
{
    descend();
    if (is_integer(item)) {
        printf("%" PRId64, to_integer(item));
    } else if (is_float(item)) {
        print_float(to_float(item));
    } else if (is_a(item, &complex_type)) {
        complex_number number = *(complex_number *)unbox(item);
        printf("%g%+gi", number[0], number[1]);
    } else if (is_a(item, &symbol_type)) {
        fputs(((struct symbol *)unbox(item))->name, stdout);
    } else if (has_tag(item, TAG_PROCEDURE)) {
        fputs("#<procedure>", stdout);
    } else if (has_tag(item, TAG_OBJECT)) {
        printf("#<%s>", memgc_type_of(unbox(item))->name);
    } else {
        print_list(item);
    }
    machine->depth--;
}
