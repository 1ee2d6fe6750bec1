#include "trace/location_codec.h"

#include "base/hash.h"

#include <sys/param.h>

/* A frame's 48 bits, from the low end. */
enum { LINE_BITS = 20, FIRST_COLUMN_BITS = 8, LAST_COLUMN_BITS = 10, CODE_BITS = 5 };
enum { FRAME_BYTES = 6, HEAD_BYTES = 9 };

/* The code of a name that is not in its list, and so is spelled out. */
enum { NEW_NAME = RECENT_NAMES };

/* Moves entry `code` to the front. A new name's place comes from the oldest. */
static void move_to_front(uint64_t *list, unsigned code)
{
    size_t from = MIN(code, RECENT_NAMES - 1);
    uint64_t entry = list[from];
    memmove(list + 1, list, from * sizeof *list);
    list[0] = entry;
}

/* Returns the file's functions. A new file takes over the list of the one that it pushes out, names
 * and all: format 1's writer relied on that, and it does no harm to others. */
static uint64_t *use_file(struct recent_names *names, unsigned code, uint64_t name)
{
    move_to_front(names->files, code);
    move_to_front(names->function_list, code);
    names->files[0] = name;
    if (names->function_list[0] == 0)
        names->function_list[0] = ++names->lists_used;
    return names->functions[names->function_list[0] - 1];
}

static void use_function(uint64_t *functions, unsigned code, uint64_t name)
{
    move_to_front(functions, code);
    functions[0] = name;
}

static unsigned find_name(const uint64_t *list, uint64_t name)
{
    unsigned code = 0;
    while (code < NEW_NAME && list[code] != name)
        code++;
    return code;
}

static uint64_t push_field(uint64_t bits, unsigned value, int width)
{
    return bits << width | MIN(value, (1U << width) - 1);
}

static unsigned pop_field(uint64_t *bits, int width)
{
    unsigned value = *bits & ((1U << width) - 1);
    *bits >>= width;
    return value;
}

/* With `open`, the function is coded as new, and its name is left for the caller to write. */
static uint8_t *encode_frame(struct recent_names *names, uint8_t *out,
                             const struct memgc_trace_frame *frame, size_t name_bytes, bool open)
{
    uint64_t file = hash_bytes(frame->file, clipped_length(frame->file, name_bytes));
    unsigned file_code = find_name(names->files, file);
    uint64_t *functions = use_file(names, file_code, file);
    if (file_code == NEW_NAME) /* as later writers do, so that no reader need know the quirk */
        memset(functions, 0, sizeof names->functions[0]);

    uint64_t function = hash_bytes(frame->function, clipped_length(frame->function, name_bytes));
    unsigned function_code = open ? NEW_NAME : find_name(functions, function);
    use_function(functions, function_code, open ? 0 : function);

    uint64_t bits = push_field(function_code, file_code, CODE_BITS);
    bits = push_field(bits, frame->last_column, LAST_COLUMN_BITS);
    bits = push_field(bits, frame->first_column, FIRST_COLUMN_BITS);
    out = put_fixed(out, push_field(bits, frame->line, LINE_BITS), FRAME_BYTES);
    if (file_code == NEW_NAME)
        out = put_string(out, frame->file, name_bytes);
    if (function_code == NEW_NAME && !open)
        out = put_string(out, frame->function, name_bytes);
    return out;
}

static size_t bytes_at_most(const struct memgc_trace_frame *frames, size_t count, size_t name_bytes)
{
    size_t bytes = HEAD_BYTES;
    for (size_t i = 0; i < count; i++)
        bytes += FRAME_BYTES + clipped_length(frames[i].file, name_bytes) + 1 +
                 clipped_length(frames[i].function, name_bytes) + 1;
    return bytes;
}

size_t memgc_location_bytes_at_most(const struct memgc_trace_location *location)
{
    size_t bytes = bytes_at_most(location->frames, location->frame_count, MEMGC_TRACE_MAX_TEXT);
    return MIN(bytes, LOCATION_MAX_BYTES);
}

uint8_t *memgc_location_encode(struct recent_names *names, uint8_t *out,
                               const struct memgc_trace_location *location)
{
    size_t count = MIN(location->frame_count, LOCATION_MAX_FRAMES);
    out = put_fixed(put_fixed(out, location->id, 8), count, 1);
    if (count == 0)
        return out;

    const struct memgc_trace_frame *frames = location->frames + (location->frame_count - count);
    size_t name_bytes = MEMGC_TRACE_MAX_TEXT;
    while (bytes_at_most(frames, count, name_bytes) > LOCATION_MAX_BYTES)
        name_bytes = name_bytes * 3 / 4;
    for (size_t i = 0; i < count; i++)
        out = encode_frame(names, out, &frames[i], name_bytes, false);
    return out;
}

uint8_t *memgc_location_encode_open(struct recent_names *names, uint8_t *out, uint64_t id,
                                    const char *file)
{
    out = put_fixed(put_fixed(out, id, 8), 1, 1);
    const struct memgc_trace_frame frame = {.file = file};
    return encode_frame(names, out, &frame, MEMGC_TRACE_MAX_TEXT, true);
}

static fault decode_name(const uint64_t *list, unsigned code, struct word_table *strings,
                         struct cursor *in, const char **name)
{
    if (code == NEW_NAME) {
        *name = owned_table_text(strings, get_string(in));
        return *name ? NULL : memgc_fault_no_memory;
    }
    *name = (const char *)(uintptr_t)list[code];
    return *name ? NULL : "a frame repeats a name that has not been given";
}

static fault decode_frame(struct recent_names *names, struct word_table *strings, struct cursor *in,
                          struct memgc_trace_frame *frame, bool open)
{
    uint64_t bits = get_fixed(in, FRAME_BYTES);
    frame->line = pop_field(&bits, LINE_BITS);
    frame->first_column = pop_field(&bits, FIRST_COLUMN_BITS);
    frame->last_column = pop_field(&bits, LAST_COLUMN_BITS);
    unsigned file_code = pop_field(&bits, CODE_BITS);
    unsigned function_code = pop_field(&bits, CODE_BITS);

    fault problem = decode_name(names->files, file_code, strings, in, &frame->file);
    if (problem)
        return problem;
    uint64_t *functions = use_file(names, file_code, (uintptr_t)frame->file);

    frame->function = NULL;
    if (!open)
        problem = decode_name(functions, function_code, strings, in, &frame->function);
    else if (function_code != NEW_NAME)
        problem = "a batch of extra records is malformed";
    use_function(functions, function_code, (uintptr_t)frame->function);
    return problem;
}

fault memgc_location_decode(struct recent_names *names, struct word_table *strings,
                            struct cursor *in,
                            struct memgc_trace_frame frames[static LOCATION_MAX_FRAMES],
                            size_t *frame_count)
{
    *frame_count = get_fixed(in, 1);
    fault problem = NULL;
    for (size_t i = 0; i < *frame_count && !problem; i++)
        problem = decode_frame(names, strings, in, &frames[i], false);
    return problem;
}

fault memgc_location_decode_open(struct recent_names *names, struct word_table *strings,
                                 struct cursor *in, const char **file)
{
    if (get_fixed(in, 1) != 1)
        return "a batch of extra records is malformed";
    struct memgc_trace_frame frame;
    fault problem = decode_frame(names, strings, in, &frame, true);
    *file = frame.file;
    return problem;
}
