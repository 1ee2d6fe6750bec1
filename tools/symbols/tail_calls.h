/* Finds the function that a tail call has taken off the stack.
 *
 * A function that ends by calling another jumps to it instead, and leaves no frame. Its caller's
 * instruction still names it: if that is not the function of the next frame, there was a jump.
 * Only direct calls on x86-64 are understood. Offsets are as for symbols_resolve().
 */
#ifndef TOOLS_SYMBOLS_TAIL_CALLS_H
#define TOOLS_SYMBOLS_TAIL_CALLS_H

#include "tools/symbols/debug_files.h"
#include "tools/symbols/symtab.h"

/* A module's instructions and symbols, without its debug information. */
struct machine_code {
    struct elf_file file;
    struct symtab symtab;
};

/* A file that cannot be read, or is of another build, has no tail calls. */
void machine_code_open(struct machine_code *code, const char *path, struct build_id id);
void machine_code_close(struct machine_code *code);

struct tail_call {
    uint64_t offset; /* in the function that jumped; 0 if none did */
    bool is_exact;   /* it is that of the jump, and not merely of the function's start */
};

/* `call` is the last byte of a call. `next` is an offset in the next frame inwards, or 0 if that is
 * in another module or there is none. */
struct tail_call tail_call_find(const struct machine_code *code, uint64_t call, uint64_t next);

#endif
