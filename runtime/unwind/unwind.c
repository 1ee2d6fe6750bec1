/* The walk.
 *
 * Nearly every step is a cached one, which follows only the stack and frame pointers and so forgets
 * the other registers. The rare row that needs one of those makes the walk start again from the
 * top, this time decoding every row.
 *
 * Where code has no row, the walk follows its frame pointer.
 */
#include "runtime/unwind/unwind.h"

#include "base/scopes.h"
#include "runtime/loader/headers.h"
#include "runtime/unwind/cache.h"
#include "runtime/unwind/spare_stack.h"

#define ALWAYS_INLINE __attribute__((always_inline)) inline
#define LIKELY(condition) __builtin_expect(!!(condition), 1)

/* How many frames may lie between here and `caller`. It ends the search on a stack that loops. */
enum { MAX_SKIPPED_FRAMES = 256 };

/* What a cached step needs; meant to live in registers. */
struct position {
    uintptr_t pc, sp, fp;
    uintptr_t limit; /* the stack is readable from sp up to here; 0 if sp may be wild */
    uint64_t salt;   /* of the module that the walk was last in */
};

struct stack_walk {
    struct position at;
    struct address_range readable;
    const struct register_frame *decoded; /* the last frame that did not come from a cached step */
    struct register_frame storage;
    bool met_signal; /* counts only with `decode_all` */
    bool decode_all;
    bool lost_sp; /* at.sp is only a lower bound, so rows are of no more use */
};

static ALWAYS_INLINE uintptr_t cfa_of(const struct position *at, uint64_t shape)
{
    return (shape & SHAPE_FROM_FP ? at->fp : at->sp) + (shape >> SHAPE_SIZE_SHIFT) * 8;
}

static ALWAYS_INLINE void pop_frame(struct position *at, uint64_t shape, uintptr_t cfa)
{
    uintptr_t fp_slot = shape & SHAPE_FP_SLOT;
    if (fp_slot != 0)
        at->fp = stack_word(cfa - fp_slot * 8);
    at->pc = arch_strip_return(stack_word(cfa - arch_return_slot(fp_slot) * 8));
    at->sp = cfa;
}

/* The frame pointer is the program's to corrupt, so it may point anywhere. */
static ALWAYS_INLINE bool fp_is_sane(const struct position *at, uintptr_t cfa)
{
    return at->sp <= at->fp && at->fp < cfa;
}

static void update_limit(struct stack_walk *walk)
{
    uintptr_t sp = walk->at.sp;
    walk->at.limit = range_covers(&walk->readable, sp, sp) ? walk->readable.end : 0;
}

static void move_to(struct stack_walk *walk, const struct register_frame *frame)
{
    walk->decoded = frame;
    walk->at.pc = frame->pc;
    walk->at.sp = frame->registers[REGISTER_SP];
    walk->at.fp = frame_knows(frame, REGISTER_FP) ? frame->registers[REGISTER_FP] : 0;
    update_limit(walk);
}

/* Brings `storage` up to date. Every cached step moves the stack pointer. */
static struct register_frame *current_frame(struct stack_walk *walk)
{
    struct register_frame *frame = &walk->storage;
    if (walk->decoded->registers[REGISTER_SP] == walk->at.sp) {
        if (walk->decoded != frame)
            *frame = *walk->decoded;
        return frame;
    }
    frame->pc = walk->at.pc;
    frame->registers[REGISTER_SP] = walk->at.sp;
    frame->registers[REGISTER_FP] = walk->at.fp;
    frame->known = UINT32_C(1) << REGISTER_SP | UINT32_C(1) << REGISTER_FP;
    return frame;
}

static enum step step_bare_signal_frame(struct stack_walk *walk)
{
    const ucontext_t *context = arch_bare_signal_frame(walk->at.pc, walk->at.sp);
    if (!context ||
        !memgc_unwind_reach(&walk->readable, (uintptr_t)context, (uintptr_t)(context + 1)))
        return STEP_FAILED;
    walk->met_signal = true;
    frame_from_signal(&walk->storage, context);
    move_to(walk, &walk->storage);
    return STEP_DONE;
}

/* What a function that keeps a frame pointer has at that address. */
struct frame_record {
    uintptr_t fp, pc;
};

static bool read_record(struct address_range *readable, uintptr_t sp, uintptr_t fp,
                        struct frame_record *record)
{
    enum { MAX_FRAME_BYTES = 1 << 20 };
    if (fp < sp || fp - sp > MAX_FRAME_BYTES || fp % sizeof fp != 0 ||
        !stack_read(readable, fp, &record->fp) ||
        !stack_read(readable, fp + sizeof fp, &record->pc))
        return false;
    record->pc = arch_strip_return(record->pc);
    return true;
}

/* Code without a row may use the register for anything, so the record must return to a module's
 * code. Code that was compiled at run time has no headers to say that it is code: it must be
 * mapped, lie off the stack, and have a record too. */
static bool is_credible(struct stack_walk *walk, struct frame_record record)
{
    const void *call = (const void *)(record.pc - 1);
    struct loaded_module module = loader_module_at(call);
    const Elf64_Phdr *segment = loader_segment_at(&module, PT_LOAD, call);
    if (segment)
        return segment->p_flags & PF_X;
    struct address_range elsewhere = {0};
    struct frame_record next;
    return !range_covers(&walk->readable, record.pc, record.pc) &&
           read_record(&walk->readable, walk->at.fp + sizeof record, record.fp, &next) &&
           memgc_unwind_reach(&elsewhere, record.pc - 1, record.pc);
}

static enum step step_by_frame_pointer(struct stack_walk *walk)
{
    struct position *at = &walk->at;
    struct frame_record record;
    if (walk->lost_sp && at->fp == 0)
        return STEP_OUTERMOST;
    if (!read_record(&walk->readable, at->sp, at->fp, &record) || !is_credible(walk, record))
        return STEP_FAILED;
    at->sp = at->fp + sizeof record;
    at->fp = record.fp;
    at->pc = record.pc;
    walk->lost_sp = !ARCH_RECORD_ENDS_FRAME;
    if (walk->lost_sp)
        at->limit = 0; /* which no cached step passes */
    else
        update_limit(walk);
    return STEP_DONE;
}

static enum step step_decoded(struct stack_walk *walk, const struct dl_find_object *module,
                              bool cache)
{
    struct fde fde;
    struct unwind_row row;
    uintptr_t address = walk->at.pc - 1;
    if (!memgc_unwind_find_fde(module, address, &fde)) {
        if (step_bare_signal_frame(walk) == STEP_DONE)
            return STEP_DONE;
        return memgc_unwind_is_stack_start(module, walk->at.pc) ? STEP_OUTERMOST
                                                                : step_by_frame_pointer(walk);
    }
    if (!memgc_unwind_find_row(&fde, address, &row))
        return STEP_FAILED;
    if (fde.is_signal_frame)
        walk->met_signal = true;
    else if (cache)
        memgc_unwind_cache_put(walk->at.pc ^ walk->at.salt, &row);

    struct register_frame *frame = current_frame(walk);
    enum step step = memgc_unwind_apply_row(&fde, &row, frame, &walk->readable);
    move_to(walk, frame);
    return step;
}

/* Tries the cache under one salt. Fails on a miss, or if the frame is not plainly readable. */
static enum step step_salted(struct stack_walk *walk, uint64_t salt)
{
    struct position *at = &walk->at;
    uint64_t shape = memgc_unwind_cache_get(at->pc ^ salt);
    if (walk->decode_all || shape & SHAPE_MISS)
        return STEP_FAILED;
    if (shape & SHAPE_OUTERMOST)
        return STEP_OUTERMOST;
    uintptr_t cfa = cfa_of(at, shape);
    if (shape & SHAPE_FROM_FP && !fp_is_sane(at, cfa))
        return STEP_FAILED;
    if (!range_covers(&walk->readable, at->sp, cfa) &&
        !memgc_unwind_reach(&walk->readable, at->sp, cfa))
        return STEP_FAILED;
    pop_frame(at, shape, cfa);
    at->limit = walk->readable.end;
    at->salt = salt;
    return STEP_DONE;
}

__attribute__((noinline)) static enum step step_slowly(struct stack_walk *walk)
{
    KEEP_ERRNO;
    /* Some ways of starting a stack end it with a null return address. */
    if (walk->at.pc == 0)
        return STEP_OUTERMOST;
    if (walk->lost_sp)
        return step_by_frame_pointer(walk);
    enum step step = step_salted(walk, SALT_PERMANENT);
    if (step != STEP_FAILED)
        return step;

    struct dl_find_object module;
    if (_dl_find_object((void *)(walk->at.pc - 1), &module) != 0)
        return step_bare_signal_frame(walk) == STEP_DONE ? STEP_DONE : step_by_frame_pointer(walk);
    uint64_t identity = walk->decode_all ? IDENTITY_NONE : memgc_unwind_identity(&module);
    if (identity == IDENTITY_NONE)
        return step_decoded(walk, &module, false);
    walk->at.salt = identity == IDENTITY_PERMANENT ? SALT_PERMANENT : identity;
    step = step_salted(walk, walk->at.salt);
    return step != STEP_FAILED ? step : step_decoded(walk, &module, true);
}

/* `at` is a copy of walk->at whose address never escapes. */
static ALWAYS_INLINE enum step step_out(struct stack_walk *walk, struct position *at,
                                        bool use_cache)
{
    uint64_t shape = use_cache ? cache_peek(at->pc ^ at->salt) : SHAPE_MISS;
    if (LIKELY(!(shape & (SHAPE_MISS | SHAPE_OUTERMOST | SHAPE_FROM_FP)))) {
        uintptr_t cfa = cfa_of(at, shape);
        if (LIKELY(cfa < at->limit)) {
            pop_frame(at, shape, cfa);
            return STEP_DONE;
        }
    } else if (LIKELY(!(shape & SHAPE_MISS))) {
        if (shape & SHAPE_OUTERMOST)
            return STEP_OUTERMOST;
        uintptr_t cfa = cfa_of(at, shape | SHAPE_FROM_FP);
        if (LIKELY(fp_is_sane(at, cfa) && cfa < at->limit)) {
            pop_frame(at, shape, cfa);
            return STEP_DONE;
        }
    }
    walk->at = *at;
    enum step step = step_slowly(walk);
    *at = walk->at;
    return step;
}

struct unwind_request {
    const struct register_frame *top;
    uintptr_t first; /* the first address to store */
    uintptr_t *frames;
    uintptr_t *stack_pointers; /* may be NULL */
    size_t capacity;           /* at least 1 */
    size_t count;
};

/* Returns STEP_DONE if there were more frames than room. */
static ALWAYS_INLINE enum step walk_stack(struct unwind_request *request, bool use_cache)
{
    struct stack_walk walk;
    walk.readable = memgc_unwind_own_stack;
    walk.decode_all = !use_cache;
    walk.lost_sp = false;
    walk.at.salt = SALT_PERMANENT;
    move_to(&walk, request->top);
    struct position at = walk.at;

    enum step step;
    request->frames[0] = request->first;
    request->count = 1;
    uintptr_t *stack_pointers = request->stack_pointers;
    for (int skips = MAX_SKIPPED_FRAMES; at.pc != request->first; skips--) {
        step = skips > 0 ? step_out(&walk, &at, use_cache) : STEP_FAILED;
        if (step != STEP_DONE)
            return step == STEP_OUTERMOST ? STEP_FAILED : step;
    }

    uintptr_t *next = request->frames + 1, *end = request->frames + request->capacity;
    if (stack_pointers)
        *stack_pointers++ = at.sp;
    while ((step = step_out(&walk, &at, use_cache)) == STEP_DONE && next != end) {
        *next++ = at.pc;
        if (stack_pointers)
            *stack_pointers++ = at.sp;
    }
    request->count = next - request->frames;
    if (step == STEP_DONE && at.pc == 0)
        return STEP_OUTERMOST;
    request->count -= request->count > 1 && next[-1] == 0;
    return step;
}

__attribute__((noinline, cold)) static enum step walk_decoding_all(struct unwind_request *request)
{
    return walk_stack(request, false);
}

static ALWAYS_INLINE size_t unwind(const struct register_frame *top, uintptr_t first,
                                   uintptr_t *frames, uintptr_t *stack_pointers, size_t capacity,
                                   bool *cut)
{
    struct unwind_request request = {top, first, frames, stack_pointers, capacity, 0};
    enum step step = capacity > 0 ? walk_stack(&request, true) : STEP_FAILED;
    if (step == STEP_NEEDS_REGISTER) {
        struct unwind_request again = request;
        step = walk_decoding_all(&again);
        request.count = again.count;
    }
    *cut = step != STEP_OUTERMOST;
    return request.count;
}

/* Where a walk of the calling thread begins. `here` is room for that. */
static ALWAYS_INLINE const struct register_frame *capture(struct register_frame *here)
{
    if (memgc_spare_stack_origin)
        return memgc_spare_stack_origin;
    here->pc = arch_capture(here->registers);
    here->known = ARCH_CAPTURED;
    return here;
}

size_t memgc_unwind_from_caller(const void *caller, uintptr_t *frames, size_t capacity, bool *cut)
{
    struct register_frame here;
    return unwind(capture(&here), arch_strip_return((uintptr_t)caller), frames, NULL, capacity,
                  cut);
}

static void look_for_handler(void *may_be_in_handler)
{
    enum { MAX_FRAMES = 1024 };
    struct register_frame here;
    struct stack_walk walk = {
        .readable = memgc_unwind_own_stack, .decode_all = true, .at.salt = SALT_PERMANENT};
    move_to(&walk, capture(&here));
    enum step step = STEP_DONE;
    for (int i = 0; i < MAX_FRAMES && step == STEP_DONE && !walk.met_signal; i++)
        step = step_slowly(&walk);
    *(bool *)may_be_in_handler = walk.met_signal || step != STEP_OUTERMOST;
}

bool memgc_unwind_may_be_in_handler(void)
{
    bool may_be;
    memgc_call_with_room(look_for_handler, &may_be);
    return may_be;
}

size_t memgc_unwind_from_signal(const void *ucontext, uintptr_t *frames, size_t capacity, bool *cut)
{
    struct register_frame top;
    frame_from_signal(&top, ucontext);
    return unwind(&top, top.pc, frames, NULL, capacity, cut);
}

size_t memgc_unwind_with_stack_pointers(const void *ucontext, const void *caller, uintptr_t *frames,
                                        uintptr_t *stack_pointers, size_t capacity, bool *cut)
{
    struct register_frame top;
    if (ucontext)
        frame_from_signal(&top, ucontext);
    uintptr_t first = ucontext ? top.pc : arch_strip_return((uintptr_t)caller);
    return unwind(ucontext ? &top : capture(&top), first, frames, stack_pointers, capacity, cut);
}
