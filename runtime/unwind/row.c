/* The interpreter of call frame instructions: DWARF 5, section 6.4.2. */
#include "runtime/unwind/row.h"

enum {
    DW_CFA_nop,
    DW_CFA_set_loc,
    DW_CFA_advance_loc1,
    DW_CFA_advance_loc2,
    DW_CFA_advance_loc4,
    DW_CFA_offset_extended,
    DW_CFA_restore_extended,
    DW_CFA_undefined,
    DW_CFA_same_value,
    DW_CFA_register,
    DW_CFA_remember_state,
    DW_CFA_restore_state,
    DW_CFA_def_cfa,
    DW_CFA_def_cfa_register,
    DW_CFA_def_cfa_offset,
    DW_CFA_def_cfa_expression,
    DW_CFA_expression,
    DW_CFA_offset_extended_sf,
    DW_CFA_def_cfa_sf,
    DW_CFA_def_cfa_offset_sf,
    DW_CFA_val_offset,
    DW_CFA_val_offset_sf,
    DW_CFA_val_expression,
    DW_CFA_AARCH64_negate_ra_state = 0x2d,
    DW_CFA_GNU_args_size = 0x2e,
    /* These three carry an operand in their low six bits. */
    DW_CFA_advance_loc = 0x40,
    DW_CFA_offset = 0x80,
    DW_CFA_restore = 0xc0,
    OPERAND_MASK = 0x3f,
};

/* Compilers remember one row at a time. */
enum { MAX_REMEMBERED = 4 };

struct cfa_machine {
    const struct fde *fde;
    struct eh_cursor program;
    uintptr_t location;
    struct unwind_row *row;
    struct unwind_row initial;
    struct unwind_row remembered[MAX_REMEMBERED];
    unsigned depth;
};

static struct rule make_rule(struct cfa_machine *machine, enum rule_kind kind, uint64_t base,
                             uint64_t offset)
{
    if ((int64_t)offset != (int32_t)offset)
        cursor_fail(&machine->program);
    return (struct rule){kind, base < REGISTER_COUNT ? base : REGISTER_COUNT, (int32_t)offset};
}

static struct rule read_expression(struct cfa_machine *machine, enum rule_kind kind)
{
    struct rule rule = make_rule(machine, kind, 0, machine->program.at - machine->fde->program.at);
    cursor_skip(&machine->program, cursor_uleb(&machine->program));
    return rule;
}

static struct rule read_offset(struct cfa_machine *machine, enum rule_kind kind, bool is_signed)
{
    uint64_t factor = cursor_leb(&machine->program, is_signed);
    return make_rule(machine, kind, 0, factor * machine->fde->data_alignment);
}

static struct rule read_register_rule(struct cfa_machine *machine, uint8_t opcode, uint64_t number)
{
    switch (opcode) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        return read_offset(machine, RULE_AT_CFA, opcode == DW_CFA_offset_extended_sf);
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        return read_offset(machine, RULE_IS_CFA, opcode == DW_CFA_val_offset_sf);
    case DW_CFA_restore_extended:
        return machine->initial.registers[number < REGISTER_COUNT ? number : 0];
    case DW_CFA_same_value:
        return (struct rule){.kind = RULE_UNCHANGED};
    case DW_CFA_undefined:
        return (struct rule){.kind = RULE_UNDEFINED};
    case DW_CFA_register:
        return make_rule(machine, RULE_IS_REGISTER, cursor_uleb(&machine->program), 0);
    case DW_CFA_expression:
        return read_expression(machine, RULE_AT_EXPRESSION);
    case DW_CFA_val_expression:
        return read_expression(machine, RULE_IS_EXPRESSION);
    default:
        cursor_fail(&machine->program);
        return (struct rule){.kind = RULE_UNDEFINED};
    }
}

/* Rules for vector registers and the like are read and dropped. */
static void define_register(struct cfa_machine *machine, uint8_t opcode, uint64_t number)
{
    struct rule rule = read_register_rule(machine, opcode, number);
    if (number < REGISTER_COUNT)
        machine->row->registers[number] = rule;
}

static void define_cfa(struct cfa_machine *machine, uint8_t opcode)
{
    struct rule *cfa = &machine->row->cfa;
    uint64_t base = cfa->base, offset = (int64_t)cfa->offset;
    if (opcode != DW_CFA_def_cfa_offset && opcode != DW_CFA_def_cfa_offset_sf)
        base = cursor_uleb(&machine->program);
    if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
        offset = cursor_uleb(&machine->program);
    else if (opcode != DW_CFA_def_cfa_register)
        offset = cursor_sleb(&machine->program) * machine->fde->data_alignment;
    *cfa = make_rule(machine, RULE_IS_REGISTER, base, offset);
}

static void execute_extended(struct cfa_machine *machine, uint8_t opcode)
{
    struct eh_cursor *program = &machine->program;
    switch (opcode) {
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state: /* return addresses are always stripped */
        break;
    case DW_CFA_GNU_args_size:
        cursor_uleb(program);
        break;
    case DW_CFA_set_loc:
        machine->location = cursor_address(program, machine->fde->address_encoding);
        break;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        machine->location += cursor_fixed(program, 1U << (opcode - DW_CFA_advance_loc1)) *
                             machine->fde->code_alignment;
        break;
    case DW_CFA_remember_state:
        if (machine->depth == MAX_REMEMBERED)
            cursor_fail(program);
        else
            machine->remembered[machine->depth++] = *machine->row;
        break;
    case DW_CFA_restore_state:
        if (machine->depth == 0)
            cursor_fail(program);
        else
            *machine->row = machine->remembered[--machine->depth];
        break;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
        define_cfa(machine, opcode);
        break;
    case DW_CFA_def_cfa_expression:
        machine->row->cfa = read_expression(machine, RULE_IS_EXPRESSION);
        break;
    default:
        define_register(machine, opcode, cursor_uleb(program));
    }
}

static bool run(struct cfa_machine *machine, struct eh_cursor program, uintptr_t address)
{
    machine->program = program;
    while (machine->program.at < machine->program.end && machine->location <= address) {
        uint8_t opcode = *machine->program.at++;
        switch (opcode & ~OPERAND_MASK) {
        case DW_CFA_advance_loc:
            machine->location += (opcode & OPERAND_MASK) * machine->fde->code_alignment;
            break;
        case DW_CFA_offset:
            define_register(machine, DW_CFA_offset_extended, opcode & OPERAND_MASK);
            break;
        case DW_CFA_restore:
            define_register(machine, DW_CFA_restore_extended, opcode & OPERAND_MASK);
            break;
        default:
            execute_extended(machine, opcode);
        }
    }
    return !machine->program.failed;
}

bool memgc_unwind_find_row(const struct fde *fde, uintptr_t address, struct unwind_row *row)
{
    struct cfa_machine machine;
    machine.fde = fde;
    machine.location = fde->start;
    machine.row = row;
    machine.depth = 0;
    machine.initial = *row = (struct unwind_row){.cfa.kind = RULE_UNDEFINED};
    if (!run(&machine, fde->initial_program, address))
        return false;
    machine.initial = *row;
    return run(&machine, fde->program, address);
}
