/* What stands in the way of one way of watching a program, and the cure for each thing. */
#ifndef TOOLS_COMMANDS_DOCTOR_VERDICT_H
#define TOOLS_COMMANDS_DOCTOR_VERDICT_H

#include <stdbool.h>
#include <stddef.h>

struct finding {
    bool blocks; /* or else it is only worth knowing */
    char *problem;
    char *cure; /* may have several lines */
};

/* Start from zeros. */
struct verdict {
    struct finding *findings;
    size_t count;
    size_t capacity;
};

/* The cure is a format for printf. */
void verdict_block(struct verdict *verdict, const char *problem, const char *cure, ...)
    __attribute__((format(printf, 3, 4)));
void verdict_remark(struct verdict *verdict, const char *problem, const char *cure, ...)
    __attribute__((format(printf, 3, 4)));

bool verdict_works(const struct verdict *verdict);
void verdict_print(const struct verdict *verdict, const char *title);
void verdict_free(struct verdict *verdict);

#endif
