/* What a recorded process and its encoder say to each other. Both come from one build.
 *
 * Producers send raw facts and never encode: the trace's codecs have state, so one encoder owns
 * them, the ids and the file.
 */
#ifndef CHANNEL_MESSAGES_H
#define CHANNEL_MESSAGES_H

#include "base/futex.h"
#include "channel/child_ends.h"
#include "channel/exec_notes.h"
#include "channel/heap_directory.h"
#include "channel/pool.h"

#include <string.h>

/* How long anybody waits for a reader whose progress cannot be seen. Reading the symbols of a huge
 * program can stop it for seconds. */
#define CHANNEL_PATIENCE_NS (20 * NS_PER_SECOND)
/* How long a producer waits for a recorder that shows no progress, and how often that shows it. */
#define CHANNEL_STALL_NS NS_PER_SECOND
#define CHANNEL_PROGRESS_NS (CHANNEL_STALL_NS / 8)

/* Why the producers have ended a trace early. */
enum abandonment { ABANDONED_FOR_STALL = 1, ABANDONED_FOR_SANDBOX };

struct channel {
    /* A robust futex that the recorder's thread holds, so the kernel marks it if that dies. */
    alignas(POOL_CACHE_LINE) _Atomic uint32_t reader;
    _Atomic uint32_t doorbell;   /* a futex; 1 wakes the reader */
    _Atomic uint32_t meter_bell; /* a futex; 1 asks for a reading of the resident set */
    _Atomic uint64_t progress;   /* rises while the recorder is at work on other things */
    _Atomic uint64_t path_requests;
    struct snapshot_terms snapshots;

    /* These are the producers'. */
    _Atomic uint64_t dropped_samples;
    _Atomic uint64_t dropped_cpu_samples;
    _Atomic int64_t own_bytes;
    atomic_int child_error;   /* why a child of a fork could not join, as -errno */
    atomic_uchar abandoned;   /* an enum abandonment, or 0 */
    atomic_bool has_mappings; /* the program has made any of its own */
    struct child_ends child_ends;
    struct exec_notes exec_notes;

    struct pool pool;
};

/* These two change errno. */

static inline void bell_set(_Atomic uint32_t *bell, uint32_t value)
{
    *bell = value;
    futex_wake_all(bell, FUTEX_ANY_PROCESS);
}

/* Sleeps while the bell holds `value`, until `due_ns` at most. It may wake early. */
static inline void bell_wait(_Atomic uint32_t *bell, uint32_t value, uint64_t due_ns)
{
    futex_wait(bell, FUTEX_ANY_PROCESS, value, due_ns);
}

/* One entry of a stack is a word: an adapter's key, or a module's number above a return address
 * less that module's load bias. So it keeps its meaning after dlclose(). Module 0 stands for code
 * in no module, and PLACE_UNNUMBERED for the modules that came after the numbers ran out. Those
 * two have no bias. */
enum { PLACE_OFFSET_BITS = 48, PLACE_MODULES = 1 << 14, PLACE_UNNUMBERED = PLACE_MODULES - 1 };
#define PLACE_OFFSET_MASK ((UINT64_C(1) << PLACE_OFFSET_BITS) - 1)
#define PLACE_KEY (UINT64_C(1) << 62)

enum {
    MESSAGE_NAME_BYTES = 256,   /* of a type, a function or a file, with its NUL */
    MESSAGE_LABELS_BYTES = 256, /* of all of a thread's labels */
    MESSAGE_BUILD_ID_BYTES = 64,
    MESSAGE_MAX_LABELS = 16,
    MESSAGE_MAX_DEPTH = 1024, /* places in a stack */
    MESSAGE_MAX_INLINED = 16, /* frames in a place */
};

enum message_kind {
    MESSAGE_ALLOCATION, /* struct sample_message */
    MESSAGE_CPU,
    MESSAGE_PROMOTION, /* struct text_message, of a token */
    MESSAGE_RELEASE,
    MESSAGE_PATH,
    MESSAGE_UNREACHABLE,
    MESSAGE_PATHS_BEGIN, /* struct text_message, of an owner */
    MESSAGE_PATHS_END,
    MESSAGE_THREAD, /* struct text_message */
    MESSAGE_NOTICE,
    MESSAGE_FACT, /* of a number; the text is a key and a text */
    MESSAGE_MODULE,
    MESSAGE_LOCATION,
    MESSAGE_PAUSE,
    MESSAGE_USAGE,
    MESSAGE_RANGE,
    MESSAGE_MAPPING, /* struct sample_message, as of an allocation */
    MESSAGE_KINDS
};

struct message {
    struct pool_header header;
    uint64_t time_ns;
};

/* A block's token is the ticket of its message. Tickets start above 0, and go on rising across
 * forks and traces, so a stale token names nothing. */
struct sample_message {
    struct message message;
    union {
        uint64_t words;
        uint64_t start; /* of MESSAGE_MAPPING, whose range came before it */
    };
    union {
        uint64_t samples; /* of MESSAGE_ALLOCATION */
        uint64_t cpu_ns;  /* of MESSAGE_CPU */
    };
    /* The stack is the `kept` outermost places of the lane's last one, then `fresh` more. */
    uint16_t kept;
    uint16_t fresh;
    union {
        uint8_t heap;         /* of MESSAGE_ALLOCATION, numbered alike by the sink and the trace */
        uint8_t in_collector; /* of MESSAGE_CPU */
    };
    uint8_t cut : 1;
    uint8_t allocator : 7; /* of MESSAGE_ALLOCATION; an enum allocator */
    uint16_t labels_bytes;
    uint64_t places[]; /* outermost first; then key, value, key...; then the type; each with NUL */
};

struct text_message {
    struct message message;
    uint64_t subject;
    char text[]; /* absent where the kind needs none */
};

struct module_message {
    struct message message;
    uint64_t address; /* of an instruction in it */
    uint16_t number;
    uint16_t build_id_bytes;
    uint8_t build_id[MESSAGE_BUILD_ID_BYTES];
    char path[];
};

struct location_message {
    struct message message;
    uint64_t key;
    uint64_t place; /* what the key stands for, if it has no frames */
    uint32_t count;
    uint16_t interpreter; /* the number of the one that runs the frame, or 0 */
    struct {
        uint32_t line;
        uint32_t first_column;
        uint32_t last_column;
    } frames[MESSAGE_MAX_INLINED]; /* innermost first */
    char names[];                  /* function, file, function... */
};

struct pause_message {
    struct message message;
    uint64_t start_ns;
    uint64_t duration_ns;
    uint64_t promoted_words;
    uint8_t kind; /* numbered alike by the sink and the trace */
    char cause[];
};

struct usage_message {
    struct message message;
    uint64_t owner;
    uint64_t held_bytes;
    uint64_t free_bytes;
};

enum range_action {
    RANGE_CHANGE,      /* one range of addresses has gone, and another is a new mapping */
    RANGE_BEGIN_REMAP, /* what is at `gone_start` is about to be remapped */
    RANGE_END_REMAP,   /* a change that leaves alone the mappings made since it began */
};

struct range_message {
    struct message message;
    uint64_t gone_start, gone_bytes;
    uint64_t made_start, made_bytes;
    uint64_t remap_ticket; /* of the message that began it, or 0 */
    uint8_t action;
};

/* Steps over one string of a message that has been read. Past the message's end, there are only
 * empty ones. */
static inline const char *message_next_text(const struct message *message, const char **cursor)
{
    const char *text = *cursor;
    if (text >= (const char *)message + message->header.bytes)
        return "";
    *cursor += strlen(text) + 1;
    return text;
}

#endif
