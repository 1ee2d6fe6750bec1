/* The memory of a process at one instant, read from a forked copy that stands still.
 *
 * A fork does not freeze everything: it leaves out or wipes the areas that the program has marked
 * so, and shared ones go on changing. Those are saved while the program is stopped, and reads find
 * them in their places.
 */
#ifndef TOOLS_TARGET_FROZEN_H
#define TOOLS_TARGET_FROZEN_H

#include "tools/support/spans.h"

#include <sys/types.h>

enum { FROZEN_PAGE_BYTES = 4096 };

struct region {
    struct span span;
    char *name;
    bool is_anonymous; /* private, and of no file */
    bool is_readable;
    bool begins_file;
    bool is_saved; /* its contents come from the program, not from the copy */
};

/* Zeros at first. */
struct frozen {
    pid_t pid;
    struct region *regions; /* from the lowest up; no device's, and not the recorder's */
    size_t region_count, region_capacity;

    bool is_open;
    int memory, page_map; /* descriptors */
    struct saved_pages *saved;
    size_t saved_count, saved_capacity;
    struct spans skipped;
    struct cache_line *cache;
};

/* These three come in this order. Each returns NULL, or a new string that says what is wrong. */

/* Learns what a fork would miss. This takes long, so the program need not be stopped. */
char *frozen_survey(struct frozen *frozen, pid_t program);
/* Saves that, from a program that is stopped. */
char *frozen_save(struct frozen *frozen, pid_t program);
char *frozen_open(struct frozen *frozen, pid_t copy);

void frozen_free(struct frozen *frozen);

/* NULL if the address is in none. */
const struct region *frozen_region_at(const struct frozen *frozen, uint64_t address);

/* Whether every address of the span is in a readable region. */
bool frozen_covers(const struct frozen *frozen, struct span span);

/* What cannot be read is given as zeros, and the result is then false. */
bool frozen_read(struct frozen *frozen, uint64_t address, void *out, size_t bytes);
/* The same through a cache, for small reads that come again and again. */
bool frozen_peek(struct frozen *frozen, uint64_t address, void *out, size_t bytes);
/* 0 if it cannot be read. */
uint64_t frozen_word(struct frozen *frozen, uint64_t address);

/* Takes from the front of `rest` the next piece that the process has written to. Other pages hold
 * zeros or a file's contents, and so no pointer. Returns false if there is none. */
bool frozen_next_written(struct frozen *frozen, struct span *rest, struct span *piece);

/* Whether the copy is still there. If not, reads have been giving zeros. */
bool frozen_is_intact(struct frozen *frozen);

/* For reading much memory from low to high. */
enum { VIEWPORT_BYTES = 128 * 1024 };
struct viewport {
    struct frozen *frozen;
    struct span span;
    uint64_t words[VIEWPORT_BYTES / 8];
};

/* free() frees it. */
struct viewport *viewport_create(struct frozen *frozen);

/* The words of `wanted`, which is aligned and at most VIEWPORT_BYTES long. It reads ahead up to
 * `limit`. They last until the next call. */
static inline const uint64_t *viewport_show(struct viewport *viewport, struct span wanted,
                                            uint64_t limit)
{
    if (wanted.start < viewport->span.start || wanted.end > viewport->span.end) {
        uint64_t ahead = limit > wanted.end ? limit : wanted.end;
        uint64_t bytes =
            ahead - wanted.start < VIEWPORT_BYTES ? ahead - wanted.start : VIEWPORT_BYTES;
        viewport->span = (struct span){wanted.start, wanted.start + bytes};
        frozen_read(viewport->frozen, wanted.start, viewport->words, bytes);
    }
    return viewport->words + (wanted.start - viewport->span.start) / 8;
}

#endif
