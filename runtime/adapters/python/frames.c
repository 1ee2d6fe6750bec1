/* Only a thread itself changes its chain of frames, and each frame keeps its code alive. So at an
 * allocation the chain can be trusted. A signal may come while a link is half made, and then every
 * address is checked before it is read.
 *
 * Code objects are freed and their addresses used again, so a key is a hash of what a location is
 * described from: the names, the line table and the instruction's offset.
 */
#include "runtime/adapters/python/frames.h"

#include "base/hash.h"
#include "runtime/adapters/python/cpython.h"
#include "runtime/unwind/stack_bounds.h"

enum {
    OWNER_GENERATOR = 1,
    OWNER_ENTRY = 3, /* and above */
    CODE_UNIT_BYTES = 2,
    MAX_FRAMES = 4 * PRODUCER_MAX_DEPTH, /* ends a chain that loops */
    MAX_OBJECT_LENGTH = 1 << 24,
    CHECKED_RANGES = 16,
};

struct frame_cursor {
    const char *frame;  /* the next to be read; NULL at the end */
    const char *cframe; /* 3.11: that of the frame's evaluation loop */
    bool checks_addresses;
    bool is_cut;
    unsigned frames_left;
    struct address_range checked[CHECKED_RANGES]; /* what is known to be readable */
};

/* What was read of one frame. It may have code, an anchor, both or neither. */
struct py_frame {
    const char *code;
    const char *instruction;
    const char *anchor; /* on the C stack, in the evaluation loop that runs the frames so far */
};

struct py_string {
    const char *data;
    size_t length, width; /* in characters, and the bytes of each */
};

struct py_code {
    struct py_string name, file, line_table;
    int first_line;
    int64_t unit; /* of the instruction; -1 before the first */
};

static bool can_read(struct frame_cursor *cursor, const char *address, size_t bytes)
{
    uintptr_t start = (uintptr_t)address;
    if (!cursor->checks_addresses)
        return address != NULL;
    struct address_range *readable = &cursor->checked[start / 4096 % CHECKED_RANGES];
    return address && (range_covers(readable, start, start + bytes) ||
                       memgc_unwind_reach(readable, start, start + bytes));
}

static bool is_object(struct frame_cursor *cursor, const char *object, const char *type,
                      size_t bytes)
{
    return can_read(cursor, object, bytes) && py_pointer_at(object, PY_OBJECT_TYPE) == type &&
           py_word_at(object, PY_OBJECT_LENGTH) < MAX_OBJECT_LENGTH;
}

/* The state whose evaluation loop is innermost on this thread's stack. The lists must be locked. */
static const char *innermost_thread(void)
{
    const char *innermost = NULL;
    struct address_range stack = memgc_unwind_own_stack;
    const char *interpreter = cpython.PyInterpreterState_Head();
    for (; interpreter; interpreter = cpython.PyInterpreterState_Next(interpreter)) {
        const char *thread = cpython.PyInterpreterState_ThreadHead(interpreter);
        for (; thread; thread = cpython.PyThreadState_Next(thread)) {
            uintptr_t cframe = py_word_at(thread, cpython.layout.thread_frame);
            if (range_holds(stack, cframe)) {
                innermost = thread;
                stack.end = cframe;
            }
        }
    }
    return innermost;
}

/* A thread has a state for each interpreter that it runs. From 3.12 Python remembers the one that
 * is in use, but 3.11 only the first. The lock is never waited for: this thread may hold it. */
static const char *this_thread(void)
{
    enum { RUNTIME_LOCK = 32, RUNTIME_NEWEST = 40, RUNTIME_MAIN = 48, TRIES = 100 };
    const char *runtime = cpython.runtime, *thread = NULL;
    if (cpython.layout.minor_version == 11 &&
        py_pointer_at(runtime, RUNTIME_NEWEST) != py_pointer_at(runtime, RUNTIME_MAIN) &&
        py_pointer_at(runtime, RUNTIME_MAIN) == cpython.PyInterpreterState_Main()) {
        KEEP_ERRNO;
        const void *lock = py_pointer_at(runtime, RUNTIME_LOCK);
        bool is_locked = false;
        for (int i = 0; lock && !is_locked && i < TRIES; i++)
            is_locked = cpython.PyThread_acquire_lock(lock, false);
        if (is_locked) {
            thread = innermost_thread();
            cpython.PyThread_release_lock(lock);
        }
    }
    return thread ? thread : cpython.PyGILState_GetThisThreadState();
}

/* At shutdown the states of daemon threads are freed under them, but only once `is_finalizing` is
 * set. So what was read from one counts if that is still clear afterwards. */
static void open_cursor(struct frame_cursor *cursor, bool checks_addresses)
{
    const struct py_layout *layout = &cpython.layout;
    cursor->frame = cursor->cframe = NULL;
    cursor->checks_addresses = checks_addresses;
    cursor->is_cut = false;
    cursor->frames_left = MAX_FRAMES;
    if (checks_addresses)
        memset(cursor->checked, 0, sizeof cursor->checked);

    const char *thread = cpython.is_finalizing() ? NULL : this_thread();
    if (!can_read(cursor, thread, layout->thread_frame + sizeof thread))
        return;
    const char *top = py_pointer_at(thread, layout->thread_frame);
    if (cpython.is_finalizing())
        return;
    if (layout->has_cframes) {
        cursor->cframe = top;
        if (!can_read(cursor, top, layout->cframe_frame + sizeof top))
            return;
        top = py_pointer_at(top, layout->cframe_frame);
    }
    cursor->frame = cpython.is_finalizing() ? NULL : top;
}

static bool cut_here(struct frame_cursor *cursor)
{
    cursor->is_cut = true;
    return false;
}

/* A frame that has not come to its first traceable instruction is still being set up. */
static bool is_set_up(const struct py_frame *seen, int owner)
{
    const struct py_layout *layout = &cpython.layout;
    size_t first_unit = (size_t)py_int_at(seen->code, layout->code_first_traceable);
    return owner == OWNER_GENERATOR || seen->instruction >= seen->code + layout->code_instructions +
                                                                first_unit * CODE_UNIT_BYTES;
}

static bool read_frame(struct frame_cursor *cursor, struct py_frame *seen)
{
    const struct py_layout *layout = &cpython.layout;
    const char *frame = cursor->frame;
    if (!frame)
        return false;
    if (cursor->frames_left-- == 0 || !can_read(cursor, frame, layout->frame_owner + 1))
        return cut_here(cursor);
    cursor->frame = py_pointer_at(frame, layout->frame_previous);
    int owner = (unsigned char)frame[layout->frame_owner];
    if (layout->has_entry_frames && owner >= OWNER_ENTRY) {
        *seen = (struct py_frame){.anchor = frame};
        return true;
    }

    const char *code = py_pointer_at(frame, layout->frame_code);
    code -= (uintptr_t)code % sizeof code; /* 3.14 has a tag there */
    if (!is_object(cursor, code, cpython.PyCode_Type, layout->code_instructions))
        return cut_here(cursor);
    *seen = (struct py_frame){code, py_pointer_at(frame, PY_FRAME_INSTRUCTION), NULL};
    if (!is_set_up(seen, owner))
        seen->code = NULL;
    if (!layout->has_entry_frames && frame[PY_FRAME_IS_ENTRY]) {
        if (!can_read(cursor, cursor->cframe, PY_CFRAME_PREVIOUS + sizeof frame))
            return cut_here(cursor);
        seen->anchor = cursor->cframe;
        cursor->cframe = py_pointer_at(cursor->cframe, PY_CFRAME_PREVIOUS);
    }
    return true;
}

/* An instance of a subclass of str keeps its characters elsewhere, and reads as "?". */
static struct py_string read_string(struct frame_cursor *cursor, const char *string)
{
    enum { WIDTH_SHIFT = 2, WIDTH_MASK = 7, IS_COMPACT = 1 << 5, IS_ASCII = 1 << 6 };
    const struct py_string unknown = {"?", 1, 1};
    const struct py_layout *layout = &cpython.layout;
    if (!is_object(cursor, string, cpython.PyUnicode_Type, layout->ascii_data))
        return unknown;
    unsigned state = (unsigned char)string[PY_STRING_STATE];
    struct py_string text = {string + (state & IS_ASCII ? layout->ascii_data : layout->string_data),
                             py_word_at(string, PY_OBJECT_LENGTH),
                             state >> WIDTH_SHIFT & WIDTH_MASK};
    bool is_sound = state & IS_COMPACT && (text.width == 1 || text.width == 2 || text.width == 4);
    return is_sound && can_read(cursor, text.data, text.length * text.width) ? text : unknown;
}

static bool read_code(struct frame_cursor *cursor, const struct py_frame *seen,
                      struct py_code *code)
{
    const struct py_layout *layout = &cpython.layout;
    const char *object = seen->code, *table = py_pointer_at(object, PY_CODE_LINE_TABLE);
    if (!is_object(cursor, table, cpython.PyBytes_Type, PY_BYTES_DATA))
        return cut_here(cursor);
    *code = (struct py_code){
        .name = read_string(cursor, py_pointer_at(object, PY_CODE_QUALIFIED_NAME)),
        .file = read_string(cursor, py_pointer_at(object, PY_CODE_FILE)),
        .line_table = {table + PY_BYTES_DATA, py_word_at(table, PY_OBJECT_LENGTH), 1},
        .first_line = py_int_at(object, layout->code_first_line),
        .unit = (seen->instruction - (object + layout->code_instructions)) / CODE_UNIT_BYTES,
    };
    if (code->unit < -1 || code->unit > (int64_t)py_word_at(object, PY_OBJECT_LENGTH))
        code->unit = -1;
    return can_read(cursor, code->line_table.data, code->line_table.length) || cut_here(cursor);
}

/* A word at a time, since this is most of the cost of a frame. */
static uint64_t hash_text(uint64_t hash, struct py_string text)
{
    size_t bytes = text.length * text.width, at = 0;
    for (; at + sizeof hash <= bytes; at += sizeof hash)
        hash = hash_word(hash ^ py_word_at(text.data, at));
    uint64_t rest = bytes;
    for (; at < bytes; at++)
        rest = rest << 8 | (unsigned char)text.data[at];
    return hash_number(hash ^ rest);
}

static uintptr_t key_of(const struct py_code *code)
{
    uint64_t hash = hash_number((uint64_t)code->first_line << 32 | (uint32_t)code->unit);
    return hash_text(hash_text(hash_text(hash, code->name), code->file), code->line_table) >> 2;
}

void python_frames_walk(struct stack_merge *merge, bool in_handler)
{
    struct frame_cursor cursor;
    struct py_frame seen;
    const char *last_instruction = NULL; /* recursion repeats it */
    uintptr_t key = 0;
    open_cursor(&cursor, in_handler);
    while (read_frame(&cursor, &seen)) {
        if (seen.code && seen.instruction != last_instruction) {
            struct py_code code;
            if (!read_code(&cursor, &seen, &code))
                break;
            key = key_of(&code);
            last_instruction = seen.instruction;
        }
        if (seen.code)
            memgc_merge_key(merge, key);
        if (seen.anchor)
            memgc_merge_anchor(merge, (uintptr_t)seen.anchor);
    }
    merge->cut |= cursor.is_cut;
}

/* Six bits a byte, the lowest first, and then the sign in the lowest bit of all. */
static int64_t read_signed(const unsigned char *at, const unsigned char *end)
{
    enum { MORE = 0x40 };
    uint64_t number = 0;
    for (unsigned shift = 0; at < end && shift < 36; shift += 6) {
        number |= (uint64_t)(*at & (MORE - 1)) << shift;
        if (!(*at++ & MORE))
            break;
    }
    return number & 1 ? -(int64_t)(number >> 1) : (int64_t)(number >> 1);
}

/* Only the first byte of an entry has its top bit set. It gives the entry's form, and how many code
 * units it covers. An instruction that has no line gets that of the one before. PyCode_Addr2Line()
 * will not do, since it follows pointers that have not been checked. */
static uint32_t line_of(const struct py_code *code)
{
    enum { STARTS_ENTRY = 0x80, ONE_LINE = 10, NO_COLUMNS = 13, LONG_FORM = 14 };
    const unsigned char *at = (const unsigned char *)code->line_table.data;
    const unsigned char *end = at + code->line_table.length;
    int64_t line = code->first_line;
    for (int64_t unit = 0; at < end && unit <= code->unit; at++) {
        if (!(*at & STARTS_ENTRY))
            continue;
        int form = *at >> 3 & 15;
        if (form == NO_COLUMNS || form == LONG_FORM)
            line += read_signed(at + 1, end);
        else if (form >= ONE_LINE && form < NO_COLUMNS)
            line += form - ONE_LINE;
        unit += (*at & 7) + 1;
    }
    return line > 0 ? (uint32_t)line : 1;
}

/* Writes backwards from `end`, and returns the start. A file name's byte that was not UTF-8 is a
 * surrogate to Python, and becomes that byte again. */
static char *put_character(char *end, uint32_t character)
{
    if (character < 0x80 || (character >= 0xdc80 && character <= 0xdcff)) {
        *--end = (char)(character ? character : '?');
        return end;
    }
    uint32_t room = 0x3f; /* the most that the first byte can hold, were it next */
    do {
        *--end = (char)(0x80 | (character & 0x3f));
        character >>= 6;
        room >>= 1;
    } while (character > room);
    *--end = (char)(~room << 1 | character);
    return end;
}

/* As UTF-8. What is too long loses its start, since the end of a path or a name says the most. */
static void copy_text(char out[static INTERPRETED_NAME_BYTES], struct py_string text)
{
    enum { MAX_CHARACTER_BYTES = 7, DOTS = 3 };
    char *end = out + INTERPRETED_NAME_BYTES, *start = end;
    *--start = '\0';
    size_t left = text.length;
    while (left > 0 && start - out >= MAX_CHARACTER_BYTES + DOTS) {
        uint32_t character = 0;
        memcpy(&character, text.data + --left * text.width, text.width);
        start = put_character(start, character);
    }
    if (left > 0)
        start = memset(start - DOTS, '.', DOTS);
    memmove(out, start, (size_t)(end - start));
}

bool python_frames_describe(uintptr_t key, bool in_handler, struct interpreted_frame *described)
{
    struct frame_cursor cursor;
    struct py_frame seen;
    struct py_code code;
    open_cursor(&cursor, in_handler);
    while (read_frame(&cursor, &seen)) {
        if (!seen.code || !read_code(&cursor, &seen, &code) || key_of(&code) != key)
            continue;
        copy_text(described->function, code.name);
        copy_text(described->file, code.file);
        described->line = line_of(&code);
        return true;
    }
    return false;
}
