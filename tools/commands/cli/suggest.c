#include "tools/commands/cli/command.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

enum { MAX_LENGTH = 31 };

/* Counts insertions, deletions, changes and swaps of neighbours. `name` is in lower case. */
static size_t edit_distance(const char *typed, size_t rows, const char *name, size_t columns)
{
    size_t cost[MAX_LENGTH + 1][MAX_LENGTH + 1] = {0};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t change = tolower((unsigned char)typed[i - 1]) != name[j - 1];
            cost[i][j] = MIN(cost[i - 1][j - 1] + change, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && typed[i - 1] == name[j - 2] && typed[i - 2] == name[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}

void suggestion_offer(struct suggestion *suggestion, const char *name)
{
    size_t typed_length = strlen(suggestion->typed);
    size_t length = strlen(name);
    if (typed_length > MAX_LENGTH || length > MAX_LENGTH)
        return;

    size_t distance = edit_distance(suggestion->typed, typed_length, name, length);
    if (typed_length > 1 && strncmp(suggestion->typed, name, typed_length) == 0)
        distance = MIN(distance, 1);
    if (distance <= (length + 2) / 3 && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}
