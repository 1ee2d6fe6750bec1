/* Quantities, as people type them and as they like to read them. */
#ifndef TOOLS_SUPPORT_UNITS_H
#define TOOLS_SUPPORT_UNITS_H

#include <stdbool.h>
#include <stdint.h>

/* Each parser returns false for text that is not such a quantity. Case does not matter, and a
 * space may stand before the unit. */

/* 8388608, 8M, 8m, 8MB and 8MiB are the same; 1.5G is allowed. */
bool parse_size(const char *text, uint64_t *bytes);
/* 250ms, 1.5s, 2min: with ns, us, ms, s, m, min, h or d. A bare number is in seconds. */
bool parse_duration(const char *text, uint64_t *ns);
/* From 0 to 1: 1e-4, 0.0001, 1/10000 or 0.01%. */
bool parse_rate(const char *text, double *rate);
/* The mean bytes between samples, with a unit, as in 512K. The result is in samples per word. */
bool parse_sample_gap(const char *text, double *rate);
/* 12.5% gives 0.125. The sign is needed. */
bool parse_percent(const char *text, double *share);
/* A whole number: 10000 or 1e4. */
bool parse_count(const char *text, uint64_t *count);

/* Returned by value, for use in place: printf("%s", human_bytes(n).text). */
struct human {
    char text[32];
};

struct human human_bytes(double bytes);   /* 512 B, 1.50 KiB, -12.3 MiB */
struct human human_duration(double ns);   /* 850 ns, 12.3 ms, 4 min 05 s */
struct human human_count(double count);   /* 950, 12.3 k, 1.20 M */
struct human human_percent(double share); /* 0.123 gives 12.3% */

#endif
