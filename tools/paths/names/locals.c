/* libdwfl's unwinder does not say where a register was saved, which is what a search of the stack
 * finds. So this steps through .eh_frame itself. It knows only the rules that compilers write for
 * ordinary functions, and stops at any other. */
#include "tools/paths/names/locals.h"

#include "tools/paths/names/dwarf_index.h"
#include "tools/support/memory.h"
#include "tools/symbols/qualified_name.h"
#include "tools/symbols/symbols.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_FRAMES = 1024, REGISTERS = MACHINE_MAX_DWARF_REGISTERS };
/* So much of each variable is searched for a copy of a pointer. */
enum { SEARCHED_BYTES = 4096 };

struct unwound_frame {
    uint64_t pc, sp;
    uint64_t cfa; /* the caller's stack pointer */
    uint64_t values[REGISTERS], saved_at[REGISTERS];
    struct debug_module *module;
    uint64_t base; /* of DW_OP_fbreg; 0 if unknown */
};

struct locals_reader {
    struct locals *locals;
    struct types *types;
    struct unwound_frame frame;
};

static void add_local(struct locals *locals, struct local local)
{
    APPEND(locals->items, locals->count, locals->capacity, local);
}

/* The address that one step of an expression gives, or 0. */
static uint64_t address_of(const struct unwound_frame *frame, const Dwarf_Op *step)
{
    if (step->atom == DW_OP_call_frame_cfa)
        return frame->cfa;
    if (step->atom == DW_OP_fbreg && frame->base)
        return frame->base + step->number;
    if (step->atom >= DW_OP_breg0 && step->atom <= DW_OP_breg31)
        return frame->values[step->atom - DW_OP_breg0] + step->number;
    if (step->atom == DW_OP_bregx && step->number < REGISTERS)
        return frame->values[step->number] + step->number2;
    return 0;
}

static bool is_register(const Dwarf_Op *step)
{
    return step->atom >= DW_OP_reg0 && step->atom <= DW_OP_reg31;
}

/* The one step that gives a place at the frame's instruction, or its first piece; or NULL. */
static const Dwarf_Op *place_of(const struct unwound_frame *frame, Dwarf_Die *die, unsigned name,
                                uint64_t *bytes)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *steps;
    size_t count;
    if (!dwarf_attr(die, name, &attribute) ||
        dwarf_getlocation_addr(&attribute, frame->pc - frame->module->bias, &steps, &count, 1) < 1)
        return NULL;
    if (count > 1 && steps[1].atom == DW_OP_piece)
        *bytes = steps[1].number;
    else if (count != 1)
        return NULL;
    return steps;
}

static void add_variable(struct locals_reader *reader, Dwarf_Die *die, const char *function)
{
    const struct unwound_frame *frame = &reader->frame;
    struct local local = {.function = function, .name = dwarf_diename(die)};
    const Dwarf_Op *step = local.name ? place_of(frame, die, DW_AT_location, &local.bytes) : NULL;
    local.type = step ? type_of(reader->types, frame->module, die) : NULL;
    if (!local.type)
        return;
    if (is_register(step)) {
        local.value = frame->values[step->atom - DW_OP_reg0];
        local.address = frame->saved_at[step->atom - DW_OP_reg0];
        local.bytes = local.address ? WORD_BYTES : 0;
    } else {
        local.address = address_of(frame, step);
        local.bytes = local.bytes ? local.bytes : local.type->bytes;
    }
    if (local.address || local.value)
        add_local(reader->locals, local);
}

static const char *function_label(struct debug_modules *modules, const char *function)
{
    char *name = qualified_name(function, TEMPLATES_DROPPED);
    const char *label = type_label(modules, name);
    free(name);
    return label;
}

/* An inlined function's variables come before those of its caller, as its frame would. */
static void add_scope(struct locals_reader *reader, Dwarf_Die *scope, const char *function,
                      int depth)
{
    uint64_t pc = reader->frame.pc - reader->frame.module->bias;
    Dwarf_Die die;
    for (bool more = depth < TYPE_MAX_NESTING && dwarf_child(scope, &die) == 0; more;
         more = dwarf_siblingof(&die, &die) == 0) {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_lexical_block && dwarf_haspc(&die, pc) != 0)
            add_scope(reader, &die, function, depth + 1);
        if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&die, pc) > 0 && dwarf_diename(&die)) {
            char *name = debuginfo_qualified_name(&die, dwarf_diename(&die));
            add_scope(reader, &die, function_label(reader->types->modules, name), depth + 1);
            free(name);
        }
    }
    FOR_EACH_CHILD(die, scope) {
        if (dwarf_tag(&die) == DW_TAG_variable || dwarf_tag(&die) == DW_TAG_formal_parameter)
            add_variable(reader, &die, function);
    }
}

static void add_frame(struct locals_reader *reader)
{
    struct unwound_frame *frame = &reader->frame;
    uint64_t pc = frame->pc - frame->module->bias, bytes;
    struct symbols_frame names[SYMBOLS_MAX_FRAMES];
    size_t count = symbols_resolve(frame->module->symbols, pc, names);
    const char *function = function_label(reader->types->modules, names[count - 1].function);

    add_local(reader->locals, (struct local){.function = function,
                                             .address = frame->sp,
                                             .bytes = frame->cfa - frame->sp});
    for (int i = 0; i < REGISTERS; i++)
        if (frame->saved_at[i])
            add_local(reader->locals, (struct local){.function = function,
                                                     .address = frame->saved_at[i],
                                                     .bytes = WORD_BYTES});
    Dwarf_Die die;
    if (!frame->module->debuginfo || !debuginfo_function(frame->module->debuginfo, pc, &die))
        return;
    const Dwarf_Op *base = place_of(frame, &die, DW_AT_frame_base, &bytes);
    if (base)
        frame->base =
            is_register(base) ? frame->values[base->atom - DW_OP_reg0] : address_of(frame, base);
    add_scope(reader, &die, function, 0);
}

/* A register that has no rule is taken to be unchanged: compilers place nothing in those that a
 * call may change. */
static struct unwound_frame caller_of(const struct debug_modules *modules,
                                      const struct unwound_frame *frame, Dwarf_Frame *rules)
{
    struct unwound_frame caller = *frame;
    int return_register = dwarf_frame_info(rules, NULL, NULL, NULL);
    caller.pc = caller.base = 0;
    caller.sp = frame->cfa;
    for (int i = 0; i < REGISTERS; i++) {
        Dwarf_Op room[3], *steps;
        size_t count;
        if (dwarf_frame_register(rules, i, room, &steps, &count) != 0 || count == 0 ||
            steps[0].atom != DW_OP_call_frame_cfa)
            continue;
        uint64_t address = frame->cfa;
        if (count > 1 && steps[1].atom == DW_OP_plus_uconst)
            address += steps[1].number;
        bool is_saved = steps[count - 1].atom != DW_OP_stack_value;
        caller.values[i] = is_saved ? target_word(modules->target, address) : address;
        caller.saved_at[i] = is_saved && i != return_register ? address : 0;
        if (i == return_register)
            caller.pc = caller.values[i] - 1; /* inside the call */
    }
    return caller;
}

static bool add_frame_and_leave(struct locals_reader *reader)
{
    struct unwound_frame *frame = &reader->frame;
    struct debug_module *module = frame->module =
        debug_modules_at(reader->types->modules, frame->pc);
    Dwarf_Addr bias;
    Dwarf_CFI *cfi = module ? dwfl_module_eh_cfi(module->mapped->dwfl, &bias) : NULL;
    Dwarf_Frame *rules;
    if (!cfi || dwarf_cfi_addrframe(cfi, frame->pc - bias, &rules) != 0)
        return false;
    Dwarf_Op *steps;
    size_t count;
    bool is_plain = dwarf_frame_cfa(rules, &steps, &count) == 0 && count == 1;
    frame->cfa = is_plain ? address_of(frame, steps) : 0;
    bool is_whole = frame->cfa > frame->sp;
    if (is_whole) {
        add_frame(reader);
        *frame = caller_of(reader->types->modules, frame, rules);
    }
    free(rules);
    return is_whole;
}

void locals_list(struct locals *locals, struct types *types, const struct machine_view *registers)
{
    struct locals_reader reader = {locals, types, {.pc = registers->pc, .sp = registers->sp}};
    memcpy(reader.frame.values, registers->dwarf, sizeof registers->dwarf);
    for (int i = 0; i < MAX_FRAMES && add_frame_and_leave(&reader); i++)
        continue;
}

static bool has_copy(const struct local *local, const struct debug_modules *modules,
                     uint64_t pointer, uint64_t *offset)
{
    *offset = 0;
    if (local->value)
        return local->value == pointer;
    for (; *offset + WORD_BYTES <= MIN(local->bytes, SEARCHED_BYTES); *offset += WORD_BYTES)
        if (target_word(modules->target, local->address + *offset) == pointer)
            return true;
    return false;
}

/* Outer frames come first: they tend to own a block, and inner ones only to have its address. */
const struct local *locals_find(const struct locals *locals, const struct debug_modules *modules,
                                uint64_t address, uint64_t pointer, uint64_t *offset)
{
    const struct local *here = NULL, *copy = NULL, *frame = NULL;
    uint64_t copy_offset = 0;
    for (size_t i = locals->count; i-- > 0;) {
        const struct local *local = &locals->items[i];
        bool covers = address && address - local->address < local->bytes;
        if (covers && local->name && !here)
            here = local;
        else if (!local->name && !frame && (covers || has_copy(local, modules, pointer, offset)))
            frame = local;
        if (local->name && !here && !copy && has_copy(local, modules, pointer, &copy_offset))
            copy = local;
    }
    *offset = copy ? copy_offset : here ? address - here->address : 0;
    return copy ? copy : here ? here : frame;
}
