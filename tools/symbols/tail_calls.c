#include "tools/symbols/tail_calls.h"

#include <endian.h>
#include <string.h>

#include "tools/support/text.h"

/* Both instructions are this opcode, and a distance from their end. */
enum { OPCODE_CALL = 0xe8, OPCODE_JUMP = 0xe9, INSTRUCTION_BYTES = 5 };

enum { OPCODE_SHORT_JUMP = 0xeb, SHORT_JUMP_BYTES = 2 };

/* Larger functions are not searched for their jumps. */
enum { MAX_FUNCTION_BYTES = 64 << 10 };

void machine_code_open(struct machine_code *code, const char *path, struct build_id id)
{
    *code = (struct machine_code){0};
    GElf_Ehdr header;
    if (elf_file_open(&code->file, path, id) != NULL)
        return;
    if (gelf_getehdr(code->file.elf, &header) && header.e_machine == EM_X86_64 &&
        !symtab_load(&code->symtab, code->file.elf, SHT_SYMTAB))
        symtab_load(&code->symtab, code->file.elf, SHT_DYNSYM);
    elf_file_detach(&code->file);
}

void machine_code_close(struct machine_code *code)
{
    symtab_free(&code->symtab);
    elf_file_close(&code->file);
}

/* NULL unless all the bytes are in the file, and are instructions. */
static const unsigned char *instructions_at(Elf *elf, uint64_t offset, uint64_t bytes)
{
    size_t file_bytes;
    const unsigned char *image = (const unsigned char *)elf_rawfile(elf, &file_bytes);
    GElf_Phdr segment;
    for (int i = 0; image && gelf_getphdr(elf, i, &segment); i++) {
        uint64_t into = offset - segment.p_vaddr;
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
            segment.p_offset <= file_bytes && segment.p_filesz <= file_bytes - segment.p_offset &&
            into < segment.p_filesz && bytes <= segment.p_filesz - into)
            return image + segment.p_offset + into;
    }
    return NULL;
}

static uint64_t target_of(const unsigned char *instruction, uint64_t offset)
{
    uint32_t distance;
    memcpy(&distance, instruction + 1, sizeof distance);
    return offset + INSTRUCTION_BYTES + (int32_t)le32toh(distance);
}

static const struct range *function_at(const struct machine_code *code, uint64_t offset)
{
    return ranges_find(&code->symtab.extents, offset, NULL);
}

/* A compiler may move a function's rare paths out of it, under its name and a suffix. */
static bool is_part_of(const struct machine_code *code, const struct range *function,
                       uint64_t offset)
{
    if (offset >= function->start && offset < function->end)
        return true;
    const char *name = symtab_find(&code->symtab, function->start);
    const char *other = symtab_find(&code->symtab, offset);
    return name && other && text_starts_with(other, name) && other[strlen(name)] == '.';
}

/* Where a jump at `at` leads, or 0. Instructions are not decoded, so bytes count as a jump only if
 * they lead to where a function may begin: a symbol, or for a long jump also code that has none. */
static uint64_t jump_target(const struct machine_code *code, const unsigned char *at,
                            uint64_t offset, uint64_t bytes_left)
{
    bool is_long = *at == OPCODE_JUMP && bytes_left >= INSTRUCTION_BYTES;
    if (!is_long && (*at != OPCODE_SHORT_JUMP || bytes_left < SHORT_JUMP_BYTES))
        return 0;
    uint64_t target = is_long ? target_of(at, offset) : offset + SHORT_JUMP_BYTES + (int8_t)at[1];
    const struct range *callee = function_at(code, target);
    if (callee)
        return callee->start == target ? target : 0;
    return is_long && instructions_at(code->file.elf, target, 1) ? target : 0;
}

static struct tail_call find_jump(const struct machine_code *code, const struct range *function,
                                  uint64_t next)
{
    uint64_t bytes = function->end - function->start;
    const unsigned char *body = bytes <= MAX_FUNCTION_BYTES
                                    ? instructions_at(code->file.elf, function->start, bytes)
                                    : NULL;
    const struct range *reached = function_at(code, next);
    uint64_t last_to_next = 0, last = 0;
    unsigned count_to_next = 0, count = 0;
    for (uint64_t i = 0; body && i < bytes; i++) {
        uint64_t target = jump_target(code, body + i, function->start + i, bytes - i);
        if (target == 0 || is_part_of(code, function, target))
            continue;
        count++;
        last = function->start + i;
        if (reached && reached->start == target) {
            count_to_next++;
            last_to_next = last;
        }
    }
    if (count_to_next == 1 || count == 1)
        return (struct tail_call){count == 1 ? last : last_to_next, true};
    /* With no frame to compare, the function may be the allocator itself, which stacks leave out.
     */
    return (struct tail_call){count > 0 || next ? function->start : 0, false};
}

struct tail_call tail_call_find(const struct machine_code *code, uint64_t call, uint64_t next)
{
    if (code->symtab.extents.count == 0 || elf_file_changed(&code->file))
        return (struct tail_call){0};
    uint64_t start = call + 1 - INSTRUCTION_BYTES;
    const unsigned char *instruction = instructions_at(code->file.elf, start, INSTRUCTION_BYTES);
    if (!instruction || *instruction != OPCODE_CALL)
        return (struct tail_call){0};
    uint64_t target = target_of(instruction, start);
    const struct range *function = function_at(code, target);
    if (!function || function->start != target || is_part_of(code, function, next))
        return (struct tail_call){0};
    return find_jump(code, function, next);
}
