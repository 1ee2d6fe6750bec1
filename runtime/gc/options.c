#include "runtime/gc/options.h"

#include "base/sized.h"
#include "runtime/gc/heap.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define KIB UINT64_C(1024)
#define MIB (KIB * KIB)
#define GIB (KIB * MIB)

/* Past this many, workers mostly wait for memory and for each other. */
enum { DEFAULT_MAX_WORKERS = 16 };

struct setting {
    const char *member;
    const char *variable;
    bool (*parse)(const char *text, size_t length, uint64_t *value);
    uint64_t least, most;
    const char *expected;
};

static bool is_word(const char *text, size_t length, const char *expected)
{
    return length == strlen(expected) && strncasecmp(text, expected, length) == 0;
}

static size_t read_digits(const char *text, size_t length, uint64_t *value)
{
    size_t at = 0;
    for (*value = 0; at < length && text[at] >= '0' && text[at] <= '9'; at++)
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, text[at] - '0', value))
            return 0;
    return at;
}

static bool parse_count(const char *text, size_t length, uint64_t *value)
{
    return read_digits(text, length, value) == length;
}

static bool parse_percent(const char *text, size_t length, uint64_t *value)
{
    return parse_count(text, length - (length > 1 && text[length - 1] == '%'), value);
}

/* K, KB and KiB all mean 1024, in either case. Returns 0 for anything else. */
static uint64_t unit_bytes(const char *text, size_t length)
{
    if (length == 0 || is_word(text, length, "b"))
        return 1;
    static const char prefixes[] = "kmgt";
    const char *prefix = strchr(prefixes, text[0] | 0x20);
    if (!prefix ||
        !(length == 1 || is_word(text + 1, length - 1, "b") || is_word(text + 1, length - 1, "ib")))
        return 0;
    return KIB << 10 * (prefix - prefixes);
}

static bool parse_size(const char *text, size_t length, uint64_t *value)
{
    size_t at = read_digits(text, length, value);
    if (at == 0)
        return false;
    double fraction = 0;
    if (at < length && text[at] == '.') {
        double place = 1;
        for (at++; at < length && text[at] >= '0' && text[at] <= '9'; at++)
            fraction += (text[at] - '0') / (place *= 10);
    }
    at += at < length && text[at] == ' ';
    uint64_t unit = unit_bytes(text + at, length - at);
    return unit && !__builtin_mul_overflow(*value, unit, value) &&
           !__builtin_add_overflow(*value, (uint64_t)(fraction * (double)unit), value);
}

static bool parse_switch(const char *text, size_t length, uint64_t *value)
{
    static const char *const words[] = {"0", "1", "no", "yes", "off", "on", "false", "true"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (is_word(text, length, words[i])) {
            *value = i % 2;
            return true;
        }
    return false;
}

enum {
    NURSERY,
    LIMIT,
    GROWTH,
    WORKERS,
    VERIFY,
    STRESS,
    CONSERVATIVE,
    COMPACT,
    STATS,
    SETTING_COUNT
};

static const struct setting settings[SETTING_COUNT] = {
    [NURSERY] = {"nursery_bytes", "MEMGC_NURSERY", parse_size, 4 * KIB, 4 * GIB,
                 "a size from 4K to 4G"},
    [LIMIT] = {"limit_bytes", "MEMGC_LIMIT", parse_size, MIB, UINT64_MAX, "a size of 1M or more"},
    [GROWTH] = {"growth_percent", "MEMGC_GROWTH", parse_percent, 10, 1000,
                "a percentage from 10 to 1000"},
    [WORKERS] = {"workers", "MEMGC_WORKERS", parse_count, 1, 256, "a number from 1 to 256"},
    [VERIFY] = {"flags", "MEMGC_VERIFY", parse_switch, 0, 1, "0 or 1"},
    [STRESS] = {"flags", "MEMGC_STRESS", parse_switch, 0, 1, "0 or 1"},
    [CONSERVATIVE] = {"flags", "MEMGC_CONSERVATIVE", parse_switch, 0, 1, "0 or 1"},
    [COMPACT] = {"flags", "MEMGC_COMPACT", parse_switch, 0, 1, "0 or 1"},
    [STATS] = {"", "MEMGC_STATS", parse_switch, 0, 1, "0 or 1"},
};

static bool allows(const struct setting *setting, uint64_t value)
{
    return value == 0 || (value >= setting->least && value <= setting->most);
}

static int resolve(const struct setting *setting, uint64_t *value)
{
    if (!allows(setting, *value))
        return heap_fail(EINVAL, "memgc_options.%s is %" PRIu64 ": expected %s", setting->member,
                         *value, setting->expected);
    static const char space[] = " \t\r\n";
    const char *text = secure_getenv(setting->variable);
    if (!text)
        return 0;
    text += strspn(text, space);
    size_t length = strlen(text);
    while (length > 0 && strchr(space, text[length - 1]))
        length--;
    if (length > 0 && !(setting->parse(text, length, value) && allows(setting, *value)))
        return heap_fail(EINVAL, "%s is \"%.*s\": expected %s", setting->variable,
                         (int)min_size(length, 64), text, setting->expected);
    return 0;
}

int options_resolve(const struct memgc_options *given, struct options *options)
{
    struct memgc_options known = {0};
    size_t first_bytes = SIZED_THROUGH(struct memgc_options, listener_context);
    if (given && !sized_read(&known, sizeof known, given, first_bytes))
        return heap_fail(EINVAL, "memgc_options.size is %zu: expected %zu, the struct's size",
                         given->size, sizeof known);
    if (known.flags & ~(uint64_t)(MEMGC_VERIFY | MEMGC_STRESS | MEMGC_CONSERVATIVE | MEMGC_COMPACT |
                                  MEMGC_OUTSIDE_REFS | MEMGC_ONLY_BOXED | MEMGC_ALIGN_16))
        return heap_fail(EINVAL, "memgc_options.flags is %#" PRIx64 ": a flag is unknown",
                         known.flags);

    uint64_t values[SETTING_COUNT] = {
        [NURSERY] = known.nursery_bytes,
        [LIMIT] = known.limit_bytes,
        [GROWTH] = known.growth_percent,
        [WORKERS] = known.workers,
        [VERIFY] = !!(known.flags & MEMGC_VERIFY),
        [STRESS] = !!(known.flags & MEMGC_STRESS),
        [CONSERVATIVE] = !!(known.flags & MEMGC_CONSERVATIVE),
        [COMPACT] = !!(known.flags & MEMGC_COMPACT),
    };
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        int error = resolve(&settings[i], &values[i]);
        if (error)
            return error;
    }
    *options = (struct options){
        .nursery_bytes = values[NURSERY] ? values[NURSERY] : OPTIONS_NURSERY_BYTES,
        .least_nursery_bytes = values[NURSERY] ? values[NURSERY] : OPTIONS_LEAST_NURSERY_BYTES,
        .deep_nursery_bytes =
            values[NURSERY] || values[LIMIT] || values[STRESS] ? 0 : OPTIONS_DEEP_NURSERY_BYTES,
        .least_headroom_bytes = values[NURSERY] ? 4 * values[NURSERY] : OPTIONS_LEAST_NURSERY_BYTES,
        .limit_bytes = values[LIMIT] ? values[LIMIT] : SIZE_MAX,
        .growth_percent = values[GROWTH] ? values[GROWTH] : 50,
        .workers =
            values[WORKERS] ? values[WORKERS] : min_size(os_processors(), DEFAULT_MAX_WORKERS),
        .verify = values[VERIFY],
        .stress = values[STRESS],
        .conservative = values[CONSERVATIVE],
        .compact = values[COMPACT],
        .print_stats = values[STATS],
        .listener = known.listener,
        .listener_context = known.listener_context,
    };
    return values_resolve(&known, &options->values);
}
