/* memgc's extra records: what memtrace's format has no event for.
 *
 * memtrace's readers refuse an unknown event, but accept a location that no stack uses. So each
 * packet begins with such a location, the carrier, whose function "name" is the packet's batch of
 * records. Each record says how many ordinary events come before it, which lets the reader merge
 * the two sequences again.
 *
 * An allocation's thread, type, labels and flags cost nothing while they are what both sides
 * predict; a record before the allocation corrects the prediction.
 */
#ifndef TRACE_EXTRA_H
#define TRACE_EXTRA_H

#include "trace/location_codec.h"
#include "trace/stack_codec.h"

/* Carriers take their ids from here up, one each. */
#define CARRIER_FIRST_ID (UINT64_C(1) << 61)
#define CARRIER_FILE "<memgc:1>"

/* The low bits of a record's first number. Every form but the last is followed by one number. */
enum record_form { FORM_THREAD, FORM_TYPE, FORM_LABELS, FORM_FLAGS, FORM_LONG = 7, FORM_BITS = 3 };

/* Types of long record. The numbers are part of the format. */
enum record_type {
    RECORD_TEXT = 0,
    RECORD_ADDRESS = 1,
    RECORD_PAUSE = 2,
    RECORD_THREAD = 3,
    RECORD_CPU_SAMPLE = 4,
    RECORD_MODULE = 5,
    RECORD_USAGE = 6,
    RECORD_DROPS = 7,
    RECORD_NOTE = 8,
    RECORD_PATHS_BEGIN = 9,
    RECORD_PATH = 10,
    RECORD_PATHS_END = 11,
    RECORD_WINDOW = 12,
    RECORD_END = 13,
    RECORD_FACT = 14,
    RECORD_MAPPING = 15,
    RECORD_MAPPING_CHANGE = 16,
    RECORD_TALLY = 17,
};

/* FLAG_ODD_HEADER: an external block has a header, or another has none. */
enum { FLAG_CUT = 1, FLAG_ODD_HEADER = 2, FLAG_IN_COLLECTOR = 4 };
enum { TALLY_IS_GUESS = 1, TALLY_IS_SHARED = 2 };

enum {
    TEXT_SLOTS = 4096, /* slot 0 stands for no text */
    TYPE_GUESS_BITS = 12,
    LABEL_GUESSES = 256,
    /* What one event may add to a batch, a stack's codes aside: two texts and some numbers. */
    EXTRA_MAX_BYTES = 2 * MEMGC_TRACE_MAX_TEXT + 256,
    /* What a carrier takes beyond its batch: its head, and a byte for each 254 to avoid NULs. */
    CARRIER_MAX_OVERHEAD = 64 + PACKET_MAX_BYTES / 254,
};

/* What the next allocation is taken to have. Types and labels are slots of text. */
struct predictions {
    uint64_t thread;
    uint64_t flags;
    uint16_t types[1 << TYPE_GUESS_BITS];
    uint16_t labels[LABEL_GUESSES];
};

/* A site mostly allocates one type. Its caller counts too, since many a site is a wrapper. */
static inline uint16_t *predicted_type(struct predictions *predictions,
                                       const struct memgc_trace_stack *stack)
{
    uint64_t hash = 0;
    for (size_t i = stack->depth > 2 ? stack->depth - 2 : 0; i < stack->depth; i++)
        hash = (hash + stack->locations[i]->id) * UINT64_C(0x9e3779b97f4a7c15);
    return &predictions->types[hash >> (64 - TYPE_GUESS_BITS)];
}

static inline uint16_t *predicted_labels(struct predictions *predictions)
{
    return &predictions->labels[predictions->thread % LABEL_GUESSES];
}

/* Starts zeroed. Its owner keeps `now_us` and `events_since` up to date, and makes room. */
struct extra_writer {
    uint64_t now_us;       /* since the trace began */
    uint64_t events_since; /* ordinary ones, since the last record or the carrier */
    size_t bytes;

    uint64_t record_us; /* of the last long record, or of the packet's start */
    struct predictions predictions;
    unsigned slots_used;
    struct {
        uint64_t hash; /* 0 in an empty entry */
        unsigned slot;
    } texts[2 * TEXT_SLOTS];
    uint8_t batch[PACKET_MAX_BYTES];
    uint8_t body[PACKET_MAX_BYTES];
};

/* Starts a packet: writes the body of its carrier up to the batch, and returns the end of that. */
uint8_t *memgc_extra_open_carrier(struct extra_writer *extra, struct recent_names *names,
                                  uint8_t *out, uint64_t packet_number);
/* Writes the rest. */
uint8_t *memgc_extra_close_carrier(const struct extra_writer *extra, uint8_t *out);

/* These two describe the ordinary event that comes next. */
void memgc_extra_put_allocation(struct extra_writer *extra,
                                const struct memgc_trace_allocation *allocation, bool cut);
void memgc_extra_put_address(struct extra_writer *extra,
                             const struct memgc_trace_location *location);
/* Any event of memgc's own. `stack` is read only for a CPU sample or a mapping. */
void memgc_extra_put_event(struct extra_writer *extra, const struct memgc_trace_event *event,
                           const struct encoded_stack *stack);

/* Starts zeroed. */
struct extra_reader {
    /* Ordinary events before the next record. The owner counts it down. */
    uint64_t events_until;
    /* For the next location event, if `module.path` is not NULL. The owner clears that. */
    struct memgc_trace_module module;
    uint64_t offset;

    struct cursor in; /* what is left of the batch */
    unsigned next_form;
    uint64_t record_us;
    struct predictions predictions;
    bool has_types; /* until one is corrected, every prediction is still none */
    bool type_corrected;
    uint16_t type;
    struct text {
        char *bytes; /* with a NUL after them */
        size_t length;
    } texts[TEXT_SLOTS];
    struct memgc_trace_label labels[MEMGC_TRACE_MAX_LABELS];
    struct stack_decoder cpu_stacks;
    struct stack_decoder mapping_stacks;
    uint8_t batch[PACKET_MAX_BYTES];
};

#define NO_MORE_RECORDS UINT64_MAX

/* What the records need from the rest of the reader. */
struct extra_tables {
    struct word_table *strings;
    const struct word_table *locations;
};

void memgc_extra_reader_free(struct extra_reader *extra);
/* Reads a carrier after its id. `packet_us` is the packet's first time, since the trace began. */
fault memgc_extra_get_carrier(struct extra_reader *extra, struct recent_names *names,
                              struct word_table *strings, struct cursor *in, uint64_t packet_us);
/* Reads the record that is due. If that is an event, fills in *event and sets *is_event. */
fault memgc_extra_get_record(struct extra_reader *extra, const struct extra_tables *tables,
                             struct memgc_trace_event *event, bool *is_event);
/* Adds what the records have said of an allocation, whose heap and stack are already set. */
fault memgc_extra_get_allocation(struct extra_reader *extra,
                                 struct memgc_trace_allocation *allocation);

#endif
