/* Steps through the words of a target's memory that are not zero, as in a sparse table. */
#ifndef TOOLS_TARGET_WORD_CURSOR_H
#define TOOLS_TARGET_WORD_CURSOR_H

#include "tools/target/target.h"

struct word_cursor {
    struct span rest, piece;
    uint64_t at, word;
};

static inline struct word_cursor word_cursor_over(struct span span)
{
    return (struct word_cursor){.rest = {roundup(span.start, WORD_BYTES), span.end}};
}

static inline bool word_cursor_next(struct word_cursor *cursor, struct target *target)
{
    do {
        while (cursor->piece.start >= cursor->piece.end)
            if (!target_next_written(target, &cursor->rest, &cursor->piece))
                return false;
        cursor->at = cursor->piece.start;
        cursor->piece.start += WORD_BYTES;
        cursor->word = target_word(target, cursor->at);
    } while (cursor->word == 0);
    return true;
}

#endif
