/* Memprof calls OCaml closures. Ours are static, and their code goes straight on to a C function.
 * Those functions do not allocate on OCaml's heap, so nothing moves while they run. The value that
 * Memprof keeps for a block is the block's token, as an integer.
 */
#include "runtime/adapters/ocaml/ocaml.h"

#include "runtime/adapters/ocaml/caml.h"
#include "runtime/producer/producer.h"

#define SDT_PROVIDER camlgc
#include "runtime/source/traced_blocks.h"

/* Gc.Memprof.allocation. */
struct allocation {
    caml_value samples;
    caml_value words;
    caml_value source;
    const caml_value *stack;
};

/* Gc.Memprof.allocation_source. Custom follows these, and since 5.4 so does Map_file. */
enum { SOURCE_NORMAL, SOURCE_MARSHAL };

/* The runtime's struct caml_loc_info. */
struct source_location {
    int valid;
    int is_raise;
    const char *file;
    const char *function;
    int line;
    int first_column;
    union {
        int last_column_4;
        struct {
            int last_line;
            int column_in_last_line;
            int last_column_5;
        };
        char room_for_later_versions[64];
    };
};

static const struct sink *sink;

static struct {
    uint64_t header;
    double value;
} rate = {CAML_STATIC_HEADER(1, CAML_DOUBLE_TAG), 0};

/* An entry of a stack is a pointer disguised as an integer. It leads to the names that `ocamlopt
 * -g` leaves, or else to a frame descriptor, which begins with its return address. */
static void describe(uintptr_t entry, struct producer_location *location)
{
    const void *const *slot = (const void *const *)(entry & ~(uintptr_t)1);
    void *debuginfo = caml_debuginfo_extract(slot);
    if (!debuginfo)
        location->address = *slot;
    for (; debuginfo && location->count < PRODUCER_MAX_INLINED;
         debuginfo = caml_debuginfo_next(debuginfo)) {
        struct source_location source;
        caml_debuginfo_location(debuginfo, &source);
        location->frames[location->count++] = (struct producer_frame){
            .function = source.function,
            .file = source.file,
            .line = source.line,
            .first_column = source.first_column,
            .last_column = caml_memprof_sample_young ? source.last_column_5 : source.last_column_4,
        };
    }
}

/* A block has no type to name, and the tracer's own stack is the callback's. The most useful name
 * to give is that of the function that allocated. */
static void fire_sample(struct sink_block block, const struct producer_stack *stack,
                        sink_token token)
{
    struct producer_location site = {0};
    if (stack->depth > 0)
        describe(stack->keys[0], &site);
    const char *function = site.frames[0].function;
    block.caller = site.address;
    source_fire(rate.value, &block, block.words + 1, function && *function ? function : "ocaml",
                NULL, token);
}

/* The runtime reads the field as soon as the callback returns. */
static caml_value keep_tracking(sink_token token)
{
    static THREAD_LOCAL caml_value some[2];
    if (token == 0)
        return CAML_NONE;
    some[0] = CAML_STATIC_HEADER(1, 0);
    some[1] = caml_of_integer(token);
    return (caml_value)&some[1];
}

static caml_value on_allocation(const struct allocation *allocation, enum sink_heap heap)
{
    /* The other sources stand for memory outside the heap: a custom block's, which the malloc
     * adapter sees, or a mapped file. */
    if (caml_to_integer(allocation->source) > SOURCE_MARSHAL)
        return CAML_NONE;

    struct sink_block block = {
        .allocator = ALLOCATOR_OCAML,
        .size = sizeof block,
        .words = caml_to_integer(allocation->words),
        .samples = caml_to_integer(allocation->samples),
        .heap = heap,
    };
    struct producer_stack stack = {
        .keys = allocation->stack,
        .depth = caml_field_count(allocation->stack),
        .describe = describe,
    };
    sink_token token = 0;
    /* Memprof's rate cannot follow a change, and samples at another would be misread. */
    if (sink->rate() == rate.value) {
        ocaml_pauses_flush_if_due();
        token = memgc_producer_allocate_at(&block, &stack);
    }
    token = traced_token(token);
    if (source_is_traced())
        fire_sample(block, &stack, token);
    return keep_tracking(token);
}

static caml_value on_minor_allocation(caml_value allocation)
{
    return on_allocation((const struct allocation *)allocation, SINK_MINOR);
}

static caml_value on_major_allocation(caml_value allocation)
{
    return on_allocation((const struct allocation *)allocation, SINK_MAJOR);
}

static caml_value on_promotion(caml_value token)
{
    if (traced_is_recorded(caml_to_integer(token)))
        sink->promote(caml_to_integer(token));
    ocaml_pauses_note_callback();
    return keep_tracking(caml_to_integer(token));
}

static caml_value on_death(caml_value token)
{
    probe_sample_death(0, caml_to_integer(token));
    if (traced_is_recorded(caml_to_integer(token)))
        sink->release(caml_to_integer(token));
    ocaml_pauses_note_callback();
    return CAML_UNIT;
}

/* In closure_x86_64.S, which knows where `handler` is. */
void ocaml_closure_code(void);

struct closure {
    uint64_t header;
    void (*code)(void);
    uint64_t shape;
    caml_value (*handler)(caml_value argument);
};

/* The shape says: one argument, and no OCaml values in the first three fields. */
#define CLOSURE(handler)                                             \
    {                                                                \
        CAML_STATIC_HEADER(3, CAML_CLOSURE_TAG), ocaml_closure_code, \
            UINT64_C(1) << 56 | 3 << 1 | 1, handler                  \
    }

static struct closure minor_allocation = CLOSURE(on_minor_allocation);
static struct closure major_allocation = CLOSURE(on_major_allocation);
static struct closure promotion = CLOSURE(on_promotion);
static struct closure death = CLOSURE(on_death);

/* Gc.Memprof.tracker. */
static struct {
    uint64_t header;
    const void *closures[5];
} tracker = {
    CAML_STATIC_HEADER(5, 0),
    {&minor_allocation.code, &major_allocation.code, &promotion.code, &death.code, &death.code},
};

void ocaml_memprof_start(void)
{
    sink = memgc_record_sink();
    struct source source = {0};
    source_open(&source, sink);
    rate.value = source_wanted_rate(&source);
    if (rate.value == 0)
        return;

    /* One entry more than is kept shows that a stack was cut. */
    caml_memprof_start((caml_value)&rate.value, caml_of_integer(PRODUCER_MAX_DEPTH + 1),
                       (caml_value)tracker.closures);
    if (ocaml_handover_prepare()) {
        ocaml_pauses_expect_callbacks(true);
    } else {
        caml_memprof_stop(CAML_UNIT);
        memgc_producer_notice(
            "only the pauses of this OCaml program are recorded: to share "
            "Gc.Memprof with it memgc must patch its code, which is forbidden here");
    }
}
