/* Applies a row to a frame. That includes DWARF expressions (DWARF 5, section 2.5), as far as
 * unwind tables use them: in signal frames, PLTs, realigned stacks and assembly code.
 */
#include "runtime/unwind/row.h"

enum {
    DW_OP_deref = 0x06,
    DW_OP_const1u = 0x08, /* then signed and unsigned by turns, of 1, 2, 4 and 8 bytes */
    DW_OP_const8s = 0x0f,
    DW_OP_constu = 0x10,
    DW_OP_consts = 0x11,
    DW_OP_dup = 0x12,
    DW_OP_drop = 0x13,
    DW_OP_and = 0x1a,
    DW_OP_minus = 0x1c,
    DW_OP_mul = 0x1e,
    DW_OP_or = 0x21,
    DW_OP_plus = 0x22,
    DW_OP_plus_uconst = 0x23,
    DW_OP_shl = 0x24,
    DW_OP_shr = 0x25,
    DW_OP_ge = 0x2a,
    DW_OP_lit0 = 0x30,
    DW_OP_lit31 = 0x4f,
    DW_OP_breg0 = 0x70,
    DW_OP_breg31 = 0x8f,
};

enum { MAX_OPERANDS = 8 };

struct evaluation {
    const struct fde *fde;
    const struct register_frame *frame;
    struct address_range *readable;
    uintptr_t cfa;

    enum step status; /* of the current rule */
    uintptr_t operands[MAX_OPERANDS];
    unsigned depth;
};

static uintptr_t fail(struct evaluation *state, enum step status)
{
    if (state->status == STEP_DONE)
        state->status = status;
    return 0;
}

static void push(struct evaluation *state, uintptr_t value)
{
    if (state->depth < MAX_OPERANDS)
        state->operands[state->depth++] = value;
    else
        fail(state, STEP_FAILED);
}

static uintptr_t pop(struct evaluation *state)
{
    return state->depth > 0 ? state->operands[--state->depth] : fail(state, STEP_FAILED);
}

static uintptr_t get_register(struct evaluation *state, unsigned number)
{
    if (!frame_knows(state->frame, number))
        return fail(state, STEP_NEEDS_REGISTER);
    return state->frame->registers[number];
}

static uintptr_t load(struct evaluation *state, uintptr_t address)
{
    uintptr_t value;
    if (state->status != STEP_DONE || !stack_read(state->readable, address, &value))
        return fail(state, STEP_FAILED);
    return value;
}

static uintptr_t combine(struct evaluation *state, uint8_t opcode)
{
    uintptr_t right = pop(state), left = pop(state);
    switch (opcode) {
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_ge:
        return (intptr_t)left >= (intptr_t)right;
    default:
        return fail(state, STEP_FAILED);
    }
}

static uintptr_t read_constant(struct eh_cursor *code, uint8_t opcode)
{
    unsigned bytes = 1U << (opcode - DW_OP_const1u) / 2;
    uintptr_t sign = opcode & 1 ? (uintptr_t)1 << (8 * bytes - 1) : 0;
    return (cursor_fixed(code, bytes) ^ sign) - sign;
}

static void execute(struct evaluation *state, struct eh_cursor *code)
{
    uint8_t opcode = cursor_fixed(code, 1);
    if (opcode >= DW_OP_breg0 && opcode <= DW_OP_breg31) {
        push(state, get_register(state, opcode - DW_OP_breg0) + cursor_sleb(code));
    } else if (opcode >= DW_OP_lit0 && opcode <= DW_OP_lit31) {
        push(state, opcode - DW_OP_lit0);
    } else if (opcode >= DW_OP_const1u && opcode <= DW_OP_const8s) {
        push(state, read_constant(code, opcode));
    } else if (opcode == DW_OP_constu || opcode == DW_OP_consts) {
        push(state, cursor_leb(code, opcode == DW_OP_consts));
    } else if (opcode == DW_OP_plus_uconst) {
        push(state, pop(state) + cursor_uleb(code));
    } else if (opcode == DW_OP_deref) {
        push(state, load(state, pop(state)));
    } else if (opcode == DW_OP_dup) {
        uintptr_t top = pop(state);
        push(state, top);
        push(state, top);
    } else if (opcode == DW_OP_drop) {
        pop(state);
    } else {
        push(state, combine(state, opcode));
    }
}

static uintptr_t evaluate_expression(struct evaluation *state, struct rule rule)
{
    /* The interpreter has checked the length. A CIE comes before its FDEs, so this end will do. */
    struct eh_cursor rest = {state->fde->program.at + rule.offset, state->fde->program.end, false};
    struct eh_cursor code = cursor_block(&rest, cursor_uleb(&rest));
    state->depth = 0;
    push(state, state->cfa);
    while (code.at < code.end && state->status == STEP_DONE)
        execute(state, &code);
    return code.failed ? fail(state, STEP_FAILED) : pop(state);
}

static uintptr_t evaluate(struct evaluation *state, struct rule rule, unsigned number)
{
    state->status = STEP_DONE;
    switch (rule.kind) {
    case RULE_UNCHANGED:
        return get_register(state, number);
    case RULE_AT_CFA:
        return load(state, state->cfa + rule.offset);
    case RULE_IS_CFA:
        return state->cfa + rule.offset;
    case RULE_IS_REGISTER:
        return get_register(state, rule.base) + rule.offset;
    case RULE_AT_EXPRESSION:
        return load(state, evaluate_expression(state, rule));
    case RULE_IS_EXPRESSION:
        return evaluate_expression(state, rule);
    default:
        return fail(state, STEP_FAILED);
    }
}

enum step memgc_unwind_apply_row(const struct fde *fde, const struct unwind_row *row,
                                 struct register_frame *frame, struct address_range *readable)
{
    if (row->registers[REGISTER_RETURN].kind == RULE_UNDEFINED)
        return STEP_OUTERMOST;

    struct evaluation state = {.fde = fde, .frame = frame, .readable = readable};
    state.cfa = evaluate(&state, row->cfa, REGISTER_COUNT);
    if (state.status != STEP_DONE)
        return state.status;

    struct register_frame caller = {.known = 0};
    for (unsigned i = 0; i < REGISTER_COUNT; i++) {
        struct rule rule = row->registers[i];
        if (i == REGISTER_SP && rule.kind == RULE_UNCHANGED)
            rule = (struct rule){.kind = RULE_IS_CFA};
        caller.registers[i] = evaluate(&state, rule, i);
        if (state.status == STEP_DONE)
            caller.known |= UINT32_C(1) << i;
        else if (i == REGISTER_SP || i == REGISTER_RETURN)
            return state.status;
    }

    caller.pc = arch_strip_return(caller.registers[REGISTER_RETURN]) + fde->is_signal_frame;
    if (caller.pc == frame->pc && caller.registers[REGISTER_SP] == frame->registers[REGISTER_SP])
        return STEP_FAILED;
    *frame = caller;
    return STEP_DONE;
}
