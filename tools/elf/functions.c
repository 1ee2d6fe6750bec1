#include "tools/elf/functions.h"

#include "tools/support/memory.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

struct code {
    const unsigned char *bytes;
    size_t size;
    size_t at;
};

/* Passes over the next instruction if it is `opcode` followed by an operand of that size. */
static bool skip(struct code *code, const char *opcode, size_t operand_bytes)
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
static size_t ocaml_prologue_bytes(struct code code)
{
    struct code check = code;
    if (skip(&check, "\x4c\x8d\x94\x24", 4) &&                    /* lea -n(%rsp), %r10 */
        skip(&check, "\x4d\x3b\x56", 1) &&                        /* cmp n(%r14), %r10 */
        (skip(&check, "\x72", 1) || skip(&check, "\x0f\x82", 4))) /* jb grow_the_stack */
        code = check;
    skip(&code, "\x55\x48\x89\xe5", 0);  /* push %rbp; mov %rsp, %rbp */
    if (!skip(&code, "\x48\x83\xec", 1)) /* sub $n, %rsp */
        skip(&code, "\x48\x81\xec", 4);
    return code.at;
}

/* An indirect call must land on endbr64, not on a tracer's breakpoint. */
static size_t c_prologue_bytes(struct code code)
{
    skip(&code, "\xf3\x0f\x1e\xfa", 0);
    return code.at;
}

static bool find_code(Elf *elf, const GElf_Sym *symbol, struct code *code)
{
    if (symbol->st_shndx == SHN_UNDEF || symbol->st_shndx >= SHN_LORESERVE)
        return false;
    Elf_Scn *section = elf_getscn(elf, symbol->st_shndx);
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR))
        return false;
    Elf_Data *data = elf_getdata(section, NULL);
    uint64_t offset = symbol->st_value - header.sh_addr;
    if (!data || !data->d_buf || offset >= data->d_size)
        return false;
    *code = (struct code){(const unsigned char *)data->d_buf + offset, data->d_size - offset, 0};
    return true;
}

static bool read_function(Elf *elf, const GElf_Sym *symbol, const char *name, struct function *out)
{
    struct code code;
    if (GELF_ST_TYPE(symbol->st_info) != STT_FUNC || !name || !*name ||
        !find_code(elf, symbol, &code))
        return false;
    if (strncmp(name, "caml", 4) == 0 && isupper((unsigned char)name[4])) {
        *out =
            (struct function){name, LANGUAGE_OCAML, symbol->st_value + ocaml_prologue_bytes(code)};
        return true;
    }
    *out = (struct function){name, LANGUAGE_C, symbol->st_value + c_prologue_bytes(code)};
    /* gcc gives this suffix to the unlikely half of a function, which nothing calls. */
    return !strstr(name, ".cold");
}

size_t functions_read(const struct binary *binary, struct function **functions)
{
    GElf_Shdr header;
    Elf_Scn *table = binary_next_section(binary->elf, NULL, ".symtab", &header);
    if (!table)
        table = binary_next_section(binary->elf, NULL, ".dynsym", &header);
    Elf_Data *symbols = table ? elf_getdata(table, NULL) : NULL;

    size_t count = 0;
    size_t capacity = 0;
    *functions = NULL;
    GElf_Sym symbol;
    for (int i = 0; symbols && symbols->d_buf && gelf_getsym(symbols, i, &symbol); i++) {
        const char *name = elf_strptr(binary->elf, header.sh_link, symbol.st_name);
        *functions = must_grow(*functions, &capacity, count + 1, sizeof **functions);
        count += read_function(binary->elf, &symbol, name, &(*functions)[count]);
    }
    return count;
}

/* Drops the prefix and the compiler's serial number, joins modules with dots, and turns $27 and
 * the like back into the characters that they stand for. */
static char *ocaml_source_name(const char *symbol)
{
    char *name = must_strdup(symbol + strlen("caml"));
    char *serial = strrchr(name, '_');
    if (serial && serial[1] && serial[1 + strspn(serial + 1, "0123456789")] == '\0')
        *serial = '\0';
    for (char *joint = name; (joint = strstr(joint, "__"));) {
        *joint++ = '.';
        memmove(joint, joint + 1, strlen(joint));
    }
    for (char *escape = name; (escape = strchr(escape, '$')); escape++) {
        if (isxdigit((unsigned char)escape[1]) && isxdigit((unsigned char)escape[2])) {
            *escape = (char)strtoul((char[]){escape[1], escape[2], '\0'}, NULL, 16);
            memmove(escape + 1, escape + 3, strlen(escape + 3) + 1);
        }
    }
    return name;
}

bool function_matches(const struct function *function, const char *pattern)
{
    if (fnmatch(pattern, function->symbol, 0) == 0)
        return true;
    if (function->language != LANGUAGE_OCAML)
        return false;
    char *name = ocaml_source_name(function->symbol);
    bool matches = fnmatch(pattern, name, 0) == 0;
    free(name);
    return matches;
}
