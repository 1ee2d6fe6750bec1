#include "tools/support/units.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A table of these ends with {0}. */
struct unit_scale {
    const char *name;
    double scale;
};

static const struct unit_scale typed_sizes[] = {
    {"", 1},         {"b", 1},       {"k", 0x1p10},   {"kb", 0x1p10},  {"kib", 0x1p10},
    {"m", 0x1p20},   {"mb", 0x1p20}, {"mib", 0x1p20}, {"g", 0x1p30},   {"gb", 0x1p30},
    {"gib", 0x1p30}, {"t", 0x1p40},  {"tb", 0x1p40},  {"tib", 0x1p40}, {0},
};
static const struct unit_scale typed_durations[] = {
    {"", 1e9},    {"ns", 1},   {"us", 1e3},   {"µs", 1e3},   {"ms", 1e6},    {"s", 1e9},
    {"sec", 1e9}, {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}, {"d", 86400e9}, {0},
};
static const struct unit_scale typed_rates[] = {{"", 1}, {"%", 0.01}, {0}};
static const struct unit_scale typed_counts[] = {{"", 1}, {0}};

/* Reads the first `length` bytes of `text` as a number that is not negative, and a unit. */
static bool parse_quantity(const char *text, size_t length, const struct unit_scale *units,
                           long double *value)
{
    const char *end = text + length;
    while (end > text && isspace((unsigned char)end[-1]))
        end--;
    text += strspn(text, " \t");
    if (!isdigit((unsigned char)*text) && *text != '.')
        return false;

    char *rest;
    long double number = strtold(text, &rest);
    if (rest == text || rest > end)
        return false;
    while (rest < end && *rest == ' ')
        rest++;
    for (; units->name; units++) {
        size_t unit_length = strlen(units->name);
        if (rest + unit_length == end && strncasecmp(rest, units->name, unit_length) == 0) {
            *value = number * units->scale;
            return true;
        }
    }
    return false;
}

static bool parse_whole(const char *text, const struct unit_scale *units, bool exact,
                        uint64_t *whole)
{
    long double value;
    if (!parse_quantity(text, strlen(text), units, &value) || roundl(value) >= 0x1p64L)
        return false;
    *whole = (uint64_t)roundl(value);
    return !exact || *whole == value;
}

bool parse_size(const char *text, uint64_t *bytes)
{
    return parse_whole(text, typed_sizes, false, bytes);
}

bool parse_duration(const char *text, uint64_t *ns)
{
    return parse_whole(text, typed_durations, false, ns);
}

bool parse_count(const char *text, uint64_t *count)
{
    return parse_whole(text, typed_counts, true, count);
}

bool parse_rate(const char *text, double *rate)
{
    size_t length = strcspn(text, "/");
    long double part;
    long double whole = 1;
    if (!parse_quantity(text, length, typed_rates, &part))
        return false;
    const char *divisor = text + length;
    if (*divisor && !parse_quantity(divisor + 1, strlen(divisor + 1), typed_counts, &whole))
        return false;
    *rate = (double)(part / whole);
    return *rate <= 1;
}

bool parse_sample_gap(const char *text, double *rate)
{
    /* A bare number could as well be meant as words, so the table's first row is left out. */
    uint64_t bytes;
    if (!parse_whole(text, typed_sizes + 1, false, &bytes) || bytes < sizeof(uint64_t))
        return false;
    *rate = (double)sizeof(uint64_t) / (double)bytes;
    return true;
}

bool parse_percent(const char *text, double *share)
{
    static const struct unit_scale percent[] = {{"%", 0.01}, {0}};
    long double value;
    if (!parse_quantity(text, strlen(text), percent, &value))
        return false;
    *share = (double)value;
    return isfinite(*share);
}

/* Three digits, in the first unit that leaves the number under 1000. */
static struct human scaled(double value, const struct unit_scale *units)
{
    const struct unit_scale *unit = units;
    while (unit[1].name && fabs(value) / unit->scale >= 999.5)
        unit++;
    value /= unit->scale;
    double size = fabs(value);
    int decimals = unit == units || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;

    struct human human;
    snprintf(human.text, sizeof human.text, "%.*f%s", decimals, size < 0.5 ? 0 : value, unit->name);
    return human;
}

struct human human_bytes(double bytes)
{
    static const struct unit_scale units[] = {{" B", 1},
                                              {" KiB", 0x1p10},
                                              {" MiB", 0x1p20},
                                              {" GiB", 0x1p30},
                                              {" TiB", 0x1p40},
                                              {" PiB", 0x1p50},
                                              {0}};
    return scaled(bytes, units);
}

struct human human_count(double count)
{
    static const struct unit_scale units[] = {{"", 1},     {" k", 1e3},  {" M", 1e6},
                                              {" G", 1e9}, {" T", 1e12}, {0}};
    return scaled(count, units);
}

struct human human_duration(double ns)
{
    static const struct unit_scale units[] = {
        {" ns", 1}, {" us", 1e3}, {" ms", 1e6}, {" s", 1e9}, {0}};
    double seconds = round(ns / 1e9);
    if (seconds < 120)
        return scaled(ns, units);

    struct human human;
    bool hours = seconds >= 7200;
    double small = hours ? round(seconds / 60) : seconds;
    snprintf(human.text, sizeof human.text, "%.0f %s %02.0f %s", floor(small / 60),
             hours ? "h" : "min", fmod(small, 60), hours ? "min" : "s");
    return human;
}

struct human human_percent(double share)
{
    struct human human;
    snprintf(human.text, sizeof human.text, "%.1f%%", isfinite(share) ? 100 * share : 0);
    return human;
}
