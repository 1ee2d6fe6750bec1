/* OCaml. A function's symbol is "caml", the module, a separator, the function, and a number. The
 * separator is "__" up to OCaml 5.0, and "." or "$" since.
 */
#include "tools/languages/language.h"

#include "tools/support/memory.h"
#include "tools/support/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* A module's own name may have "__" in it, as in Dune__exe__Main, and so may a function's. */
static const char *find_separator(const char *module)
{
    const char *dot = strchr(module, '.');
    if (dot)
        return dot;
    const char *last_module = module;
    for (const char *at = module; (at = strstr(at, "__")); at++)
        if (isupper((unsigned char)at[2]))
            last_module = at + 2;
    const char *bars = strstr(last_module, "__"), *dollar = strchr(last_module, '$');
    return bars && (!dollar || bars < dollar) ? bars : dollar;
}

static size_t length_without_number(const char *function)
{
    const char *bar = strrchr(function, '_');
    bool has_number = bar && bar > function && bar[1] && !bar[1 + strspn(bar + 1, "0123456789")];
    return has_number ? (size_t)(bar - function) : strlen(function);
}

/* An operator's signs are written as "$2b" or "$$2b". */
static char *unescape(char *out, const char *in, const char *end)
{
    while (in < end) {
        const char *digits = in + strspn(in, "$");
        if (digits > in && end - digits >= 2 && digits[0] >= '2' && digits[0] <= '7' &&
            isxdigit((unsigned char)digits[1])) {
            *out++ = (char)strtoul((const char[]){digits[0], digits[1], '\0'}, NULL, 16);
            in = digits + 2;
        } else {
            *out++ = *in++;
        }
    }
    return out;
}

/* For display, an operator has brackets, and an anonymous function keeps its number, which is all
 * that tells it from the others. */
static char *source_name(const char *symbol, bool for_display)
{
    if (!text_starts_with(symbol, "caml") || !isupper((unsigned char)symbol[strlen("caml")]) ||
        strpbrk(symbol, "+:("))
        return NULL;
    const char *module = symbol + strlen("caml"), *separator = find_separator(module);
    if (!separator)
        return NULL;
    const char *function = separator + (*separator == '_' ? 2 : 1);
    size_t length = length_without_number(function);
    if (for_display && length == strlen("fun") && text_starts_with(function, "fun"))
        length = strlen(function);
    bool has_brackets = for_display && *function == '$';

    char *name = must_alloc(strlen(symbol) + 1, 1); /* "caml" makes room for the brackets */
    char *out = stpcpy(mempcpy(name, module, separator - module), has_brackets ? ".(" : ".");
    out = unescape(out, function, function + length);
    *out = has_brackets ? ')' : '\0';
    return name;
}

/* "Stdlib__List.map" for camlStdlib__List__map_236, as OCaml's own backtraces have it. */
static char *demangle(const char *symbol)
{
    return source_name(symbol, true);
}

/* "Stdlib.List.map" for the same. */
static char *dotted_name(const char *symbol)
{
    char *name = source_name(symbol, false);
    for (char *joint = name; joint && (joint = strstr(joint, "__"));) {
        *joint++ = '.';
        memmove(joint, joint + 1, strlen(joint));
    }
    return name;
}

static char *hint(const struct frame_names *frame)
{
    const char *name = frame->qualified;
    if (language_pattern_matches("caml_@(apply|curry|tuplify|send|c_call|call_gc|program)*", name))
        return NULL;
    return must_strdup(name + (text_starts_with(name, "Stdlib__") ? strlen("Stdlib__") : 0));
}

struct prologue_code {
    const unsigned char *bytes;
    size_t size;
    size_t at;
};

/* Passes over the next instruction if it is `opcode` followed by an operand of that size. */
static bool skip(struct prologue_code *code, const char *opcode, size_t operand_bytes)
{
    size_t opcode_bytes = strlen(opcode);
    if (code->size - code->at <= opcode_bytes + operand_bytes ||
        memcmp(code->bytes + code->at, opcode, opcode_bytes) != 0)
        return false;
    code->at += opcode_bytes + operand_bytes;
    return true;
}

/* A self tail call jumps to just after the prologue, so only a mark there sees every call. The
 * prologue leaves the arguments' registers alone, and each of its three parts is optional. */
static size_t prologue_bytes(const unsigned char *bytes, size_t size)
{
    struct prologue_code code = {bytes, size, 0}, check = code;
    if (skip(&check, "\x4c\x8d\x94\x24", 4) &&                    /* lea -n(%rsp), %r10 */
        skip(&check, "\x4d\x3b\x56", 1) &&                        /* cmp n(%r14), %r10 */
        (skip(&check, "\x72", 1) || skip(&check, "\x0f\x82", 4))) /* jb grow_the_stack */
        code = check;
    skip(&code, "\x55\x48\x89\xe5", 0);  /* push %rbp; mov %rsp, %rbp */
    if (!skip(&code, "\x48\x83\xec", 1)) /* sub $n, %rsp */
        skip(&code, "\x48\x81\xec", 4);
    return code.at;
}

#define RUNTIME_FILES                                                                            \
    "runtime/@(alloc|array|bigarray|custom|domain|extern|fiber|intern|io|m@(aj|in)or_gc|memory|" \
    "shared_heap|startup*|str|weak).c"
#define STANDARD_LIBRARY "@(Stdlib@(.|__)*|Camlinternal*.*|Std_exit.*)"

const struct language ocaml_language = {
    .name = "OCaml",
    .sources = "*.ml?([ily])",
    .is_collected = true,
    .source_library = {.functions = STANDARD_LIBRARY, .runtime = "caml_*"},
    .native_library = {.functions = STANDARD_LIBRARY,
                       .files = "*/ocaml*/" RUNTIME_FILES,
                       .runtime_files = "?(./)" RUNTIME_FILES,
                       .modules = "lib@(asm|caml)run*",
                       .runtime = "caml_*"},
    .hint = hint,
    .allocators = (const char *const[]){"caml_stat_*", NULL},
    .demangle = demangle,
    .collector_symbol = "caml_minor_gc_begin_hook",
    .collected_heap = "OCaml's heap",
    .probe_provider = "camlgc",
    .marks = {.provider = "camlfun",
              .arguments = "-8@%rax -8@%rbx -8@%rdi -8@%rsi -8@%rdx -8@%rcx",
              .symbols = "caml[[:upper:]]*",
              .prologue_bytes = prologue_bytes,
              .alias = dotted_name},
};
