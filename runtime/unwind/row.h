/* A row of the unwind table: how to get the caller's registers from those at one instruction. */
#ifndef RUNTIME_UNWIND_ROW_H
#define RUNTIME_UNWIND_ROW_H

#include "runtime/unwind/frame.h"
#include "runtime/unwind/stack_bounds.h"
#include "runtime/unwind/tables.h"

/* CFA is the canonical frame address: the stack pointer as it was before the call. */
enum rule_kind {
    RULE_UNCHANGED,
    RULE_UNDEFINED,
    RULE_AT_CFA,        /* saved at CFA + offset */
    RULE_IS_CFA,        /* CFA + offset */
    RULE_IS_REGISTER,   /* the register `base` + offset */
    RULE_AT_EXPRESSION, /* saved where the expression says */
    RULE_IS_EXPRESSION,
};

/* Kept small, since rows live on signal stacks. */
struct rule {
    uint8_t kind;
    uint8_t base;
    int32_t offset; /* for an expression, from the FDE's program to the expression's length */
};

struct unwind_row {
    struct rule cfa;
    struct rule registers[REGISTER_COUNT];
};

enum step {
    STEP_DONE,
    STEP_OUTERMOST,
    STEP_FAILED,
    STEP_NEEDS_REGISTER, /* the row uses a register that the frame does not know */
};

/* Runs the FDE's programs as far as `address`. */
bool memgc_unwind_find_row(const struct fde *fde, uintptr_t address, struct unwind_row *row);

/* Turns a frame into its caller's. Changes errno. */
enum step memgc_unwind_apply_row(const struct fde *fde, const struct unwind_row *row,
                                 struct register_frame *frame, struct address_range *readable);

#endif
