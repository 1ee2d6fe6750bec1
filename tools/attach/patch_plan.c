#include "tools/attach/patch_plan.h"

#include "tools/support/memory.h"

#include <assert.h>
#include <capstone/capstone.h>
#include <string.h>

#define HAS_BREAKPOINT "has a breakpoint or a uprobe in its first instructions"
#define IS_UNKNOWN "begins with an instruction that memgc cannot move"
#define IS_OUT_OF_REACH "is too far from the room for its trampoline"

enum { JUMP = 0xe9, TWO_BYTE_OPCODE = 0x0f, SHORT_BRANCH = 0x70, NEAR_BRANCH = 0x80 };

/* A trampoline begins with these, and its code follows. `wrapper` is first: see entry_table.h. */
struct constants {
    uint64_t wrapper, ignored_start, ignored_bytes;
    uint64_t return_address; /* of a call that was moved */
};

static_assert(sizeof(struct constants) == TRAMPOLINE_DATA_BYTES, "the library knows this size");

struct planner {
    const struct entry *entry;
    const uint8_t *code;
    struct patch_plan *plan;
    csh capstone;
    cs_insn *instruction; /* the last that was decoded */
    struct constants constants;
    bool is_out_of_reach;
};

static bool decode(struct planner *planner, uint64_t address)
{
    struct address_range function = planner->entry->function;
    const uint8_t *bytes = planner->code + (address - function.start);
    size_t left = function.start + patch_plan_code_bytes(function) - address;
    return cs_disasm_iter(planner->capstone, &bytes, &left, &address, planner->instruction);
}

static bool is_in_group(const struct planner *planner, unsigned group)
{
    return cs_insn_group(planner->capstone, planner->instruction, group);
}

static const cs_x86_op *operands(const struct planner *planner)
{
    return planner->instruction->detail->x86.operands;
}

static bool is_rip_relative(const cs_x86_op *operand)
{
    return operand->type == X86_OP_MEM &&
           (operand->mem.base == X86_REG_RIP || operand->mem.base == X86_REG_EIP);
}

/* Writing the trampoline. */

static uint64_t next_address(const struct planner *planner)
{
    return planner->entry->trampoline + planner->plan->trampoline_bytes;
}

static void emit(struct planner *planner, const void *bytes, size_t count)
{
    struct patch_plan *plan = planner->plan;
    assert(plan->trampoline_bytes + count <= sizeof plan->trampoline);
    memcpy(plan->trampoline + plan->trampoline_bytes, bytes, count);
    plan->trampoline_bytes += count;
}

#define EMIT(planner, ...) \
    emit(planner, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

static int32_t offset_between(struct planner *planner, uint64_t from, uint64_t to)
{
    int64_t offset = (int64_t)(to - from);
    planner->is_out_of_reach |= offset != (int32_t)offset;
    return (int32_t)offset;
}

/* Ends an instruction with the offset of its target. */
static void emit_offset(struct planner *planner, uint64_t target)
{
    int32_t offset = offset_between(planner, next_address(planner) + sizeof offset, target);
    emit(planner, &offset, sizeof offset);
}

#define EMIT_CONSTANT(planner, member) \
    emit_offset(planner, (planner)->entry->trampoline + offsetof(struct constants, member))

/* No call passes anything in r11 or the flags. */
static void emit_jump_to_wrapper(struct planner *planner)
{
    if (planner->constants.ignored_bytes > 0) {
        EMIT(planner, 0x4c, 0x8b, 0x1c, 0x24); /* mov (%rsp), %r11 */
        EMIT(planner, 0x4c, 0x2b, 0x1d);       /* sub ignored_start, %r11 */
        EMIT_CONSTANT(planner, ignored_start);
        EMIT(planner, 0x4c, 0x3b, 0x1d); /* cmp ignored_bytes, %r11 */
        EMIT_CONSTANT(planner, ignored_bytes);
        EMIT(planner, 0x72, 0x06); /* jb original */
    }
    EMIT(planner, 0xff, 0x25); /* jmp *wrapper */
    EMIT_CONSTANT(planner, wrapper);
}

/* Moving an instruction. Each of these returns false if it cannot. */

static bool copy_plain(struct planner *planner)
{
    const cs_insn *instruction = planner->instruction;
    const cs_x86 *x86 = &instruction->detail->x86;
    uint8_t bytes[sizeof instruction->bytes];
    memcpy(bytes, instruction->bytes, sizeof bytes);
    for (const cs_x86_op *operand = x86->operands; operand < x86->operands + x86->op_count;
         operand++) {
        if (!is_rip_relative(operand))
            continue;
        int32_t offset = (int32_t)operand->mem.disp;
        size_t at = x86->encoding.disp_offset;
        if (operand->mem.base != X86_REG_RIP || at + sizeof offset > instruction->size ||
            memcmp(bytes + at, &offset, sizeof offset) != 0)
            return false;
        offset = offset_between(planner, next_address(planner), instruction->address + offset);
        memcpy(bytes + at, &offset, sizeof offset);
    }
    emit(planner, bytes, instruction->size);
    return true;
}

/* The callee returns into the function itself, where an unwinder finds tables for the frame. A call
 * of these kinds is as long as the jump, so it does not return into the middle of that. */
static bool copy_call(struct planner *planner)
{
    const cs_insn *call = planner->instruction;
    const cs_x86_op *callee = operands(planner);
    if (call->id != X86_INS_CALL || (callee->type != X86_OP_IMM && !is_rip_relative(callee)))
        return false;
    planner->constants.return_address = call->address + call->size;
    EMIT(planner, 0xff, 0x35); /* push return_address */
    EMIT_CONSTANT(planner, return_address);
    if (callee->type == X86_OP_IMM) {
        EMIT(planner, JUMP);
        emit_offset(planner, callee->imm);
    } else {
        EMIT(planner, 0xff, 0x25); /* jmp *pointer */
        emit_offset(planner, call->address + call->size + callee->mem.disp);
    }
    return true;
}

static bool copy_branch(struct planner *planner)
{
    const uint8_t *opcode = planner->instruction->detail->x86.opcode;
    if (planner->instruction->id == X86_INS_JMP)
        EMIT(planner, JUMP);
    else if ((opcode[0] & 0xf0) == SHORT_BRANCH)
        EMIT(planner, TWO_BYTE_OPCODE, NEAR_BRANCH | (opcode[0] & 0x0f));
    else if (opcode[0] == TWO_BYTE_OPCODE && (opcode[1] & 0xf0) == NEAR_BRANCH)
        EMIT(planner, TWO_BYTE_OPCODE, opcode[1]);
    else
        return false; /* loop and jrcxz have no long form */
    emit_offset(planner, operands(planner)->imm);
    return true;
}

static bool is_direct_branch(const struct planner *planner)
{
    return is_in_group(planner, CS_GRP_BRANCH_RELATIVE) ||
           ((is_in_group(planner, CS_GRP_JUMP) || is_in_group(planner, CS_GRP_CALL)) &&
            operands(planner)->type == X86_OP_IMM);
}

/* The kernel steps a thread back to start a system call again. That leads to the copy only if the
 * thread has been moved, which it is if the instruction after the call is inside the jump too. */
static bool copy_instruction(struct planner *planner)
{
    const cs_insn *instruction = planner->instruction;
    uint64_t jump_end = planner->plan->patch.address + ENTRY_JUMP_BYTES;
    if (instruction->id == X86_INS_SYSCALL)
        return instruction->address + instruction->size < jump_end && copy_plain(planner);
    if (is_in_group(planner, CS_GRP_INT))
        return false;
    if (is_in_group(planner, CS_GRP_CALL))
        return copy_call(planner);
    return is_direct_branch(planner) ? copy_branch(planner) : copy_plain(planner);
}

/* The first instruction. */

/* A function that begins by overwriting one of these was given nothing of use in it. */
static bool is_scratch(const cs_x86_op *operand)
{
    static const x86_reg registers[] = {
        X86_REG_RAX, X86_REG_EAX,  X86_REG_RCX, X86_REG_ECX,  X86_REG_RDX, X86_REG_EDX,
        X86_REG_RSI, X86_REG_ESI,  X86_REG_R8,  X86_REG_R8D,  X86_REG_R9,  X86_REG_R9D,
        X86_REG_R10, X86_REG_R10D, X86_REG_R11, X86_REG_R11D,
    };
    for (size_t i = 0; operand->type == X86_OP_REG && i < LENGTH_OF(registers); i++)
        if (operand->reg == registers[i])
            return true;
    return false;
}

/* An address may be made from the very register that is overwritten, unless that holds no argument.
 */
static bool leaves_its_source(const cs_x86_op *to, const cs_x86_op *from)
{
    return from->type != X86_OP_MEM || is_rip_relative(from) || to->reg == X86_REG_RAX ||
           to->reg == X86_REG_EAX;
}

/* Whether the wrapper can be entered after the instruction, which then runs again, if the stack
 * pointer is raised by *stack_bytes. */
static bool can_stay(const struct planner *planner, int32_t *stack_bytes)
{
    const cs_x86_op *to = operands(planner), *from = to + 1;
    *stack_bytes = 0;
    switch (planner->instruction->id) {
    case X86_INS_ENDBR64:
    case X86_INS_NOP:
    case X86_INS_CMP:
    case X86_INS_TEST:
        return true;
    case X86_INS_MOV:
    case X86_INS_LEA:
        return is_scratch(to) && leaves_its_source(to, from);
    case X86_INS_XOR:
        return is_scratch(to) && from->type == X86_OP_REG && from->reg == to->reg;
    case X86_INS_PUSH:
        *stack_bytes = to->size;
        return to->type == X86_OP_REG;
    case X86_INS_SUB:
        *stack_bytes = (int32_t)from->imm;
        return to->type == X86_OP_REG && to->reg == X86_REG_RSP && from->type == X86_OP_IMM;
    default:
        return false;
    }
}

/* The plan. */

/* After bytes that it cannot decode, it does not know where instructions begin, and tries all. */
static bool has_branch_into(struct planner *planner, struct address_range covered)
{
    struct address_range function = planner->entry->function;
    bool is_lost = false;
    for (uint64_t at = function.start; at < function.end;) {
        bool is_known = decode(planner, at) && planner->instruction->id != X86_INS_INT3;
        if (is_known && is_direct_branch(planner) && range_holds(covered, operands(planner)->imm))
            return true;
        is_lost |= !is_known;
        at += is_lost ? 1 : planner->instruction->size;
    }
    return false;
}

static bool is_padding(struct planner *planner, struct address_range range)
{
    for (uint64_t at = range.start; at < range.end; at += planner->instruction->size)
        if (!decode(planner, at) ||
            (planner->instruction->id != X86_INS_NOP && planner->instruction->id != X86_INS_INT3))
            return false;
    return true;
}

/* Copies the function from its start to the end of what the jump covers. */
static const char *emit_original(struct planner *planner, struct address_range jump)
{
    struct patch_plan *plan = planner->plan;
    struct address_range function = planner->entry->function;
    uint64_t at = function.start;
    plan->original = next_address(planner);
    for (; at < jump.end && at < function.end; at += planner->instruction->size) {
        if (!decode(planner, at))
            return IS_UNKNOWN;
        if (planner->instruction->id == X86_INS_INT3)
            return HAS_BREAKPOINT;
        if (at > jump.start)
            plan->moves[plan->move_count++] = (struct code_move){at, next_address(planner)};
        if (!copy_instruction(planner))
            return IS_UNKNOWN;
    }
    EMIT(planner, JUMP);
    emit_offset(planner, at);
    if (!is_padding(planner, (struct address_range){at, jump.end}))
        return "is shorter than a jump";
    /* A branch to the function's own start is a call, and may be seen as one. */
    jump.start += jump.start == function.start;
    return has_branch_into(planner, jump) ? "jumps back into its first instructions" : NULL;
}

static const char *plan_jump_at(struct planner *planner, uint64_t address, int32_t stack_bytes)
{
    const struct entry *entry = planner->entry;
    struct patch_plan *plan = planner->plan;
    *plan = (struct patch_plan){.patch = {.address = address, .jump = {JUMP}},
                                .trampoline_bytes = sizeof(struct constants)};
    int32_t offset = offset_between(planner, address + ENTRY_JUMP_BYTES, next_address(planner));
    memcpy(plan->patch.jump + 1, &offset, sizeof offset);
    if (stack_bytes != 0) {
        EMIT(planner, 0x48, 0x8d, 0xa4, 0x24); /* lea stack_bytes(%rsp), %rsp */
        emit(planner, &stack_bytes, sizeof stack_bytes);
    }
    emit_jump_to_wrapper(planner);
    const char *problem = emit_original(planner, range_at(address, ENTRY_JUMP_BYTES));
    if (problem || planner->is_out_of_reach)
        return problem ? problem : IS_OUT_OF_REACH;
    memcpy(plan->trampoline, &planner->constants, sizeof planner->constants);
    memcpy(plan->patch.replaced, planner->code + (address - entry->function.start),
           ENTRY_JUMP_BYTES);
    return NULL;
}

static const char *plan_jump(struct planner *planner)
{
    struct address_range function = planner->entry->function;
    int32_t stack_bytes;
    if (range_bytes(function) == 0)
        return "has a symbol with no size";
    if (decode(planner, function.start) && can_stay(planner, &stack_bytes)) {
        uint64_t second = function.start + planner->instruction->size;
        const char *problem = plan_jump_at(planner, second, stack_bytes);
        if (!problem || strcmp(problem, HAS_BREAKPOINT) == 0)
            return problem;
    }
    return plan_jump_at(planner, function.start, 0);
}

const char *patch_plan_make(const struct entry *entry, const uint8_t *code, struct patch_plan *plan)
{
    struct planner planner = {
        .entry = entry,
        .code = code,
        .plan = plan,
        .constants = {entry->wrapper, entry->ignored_callers.start,
                      range_bytes(entry->ignored_callers), 0},
    };
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &planner.capstone) != CS_ERR_OK ||
        cs_option(planner.capstone, CS_OPT_DETAIL, CS_OPT_ON) != CS_ERR_OK)
        return "cannot be read, since this Capstone does not decode x86-64";
    planner.instruction = must(cs_malloc(planner.capstone));
    const char *problem = plan_jump(&planner);
    cs_free(planner.instruction, 1);
    cs_close(&planner.capstone);
    return problem;
}
