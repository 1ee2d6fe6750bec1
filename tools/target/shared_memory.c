#include "tools/target/shared_memory.h"

#include "tools/support/memory.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
    SMALL_BYTES = 8 << 20, /* so much is saved without a look */
    /* Saving so much stops the program for about as long as a large fork does. */
    MOST_SAVED_BYTES = 128 << 20,
    /* To read more from files would push the program's own pages out of the cache. */
    MOST_UNMAPPED_BYTES = 1 << 30,
};

struct shared_area {
    struct span span;
    int file;        /* or -1, and only the pages in memory are read */
    uint64_t offset; /* in the file */
    struct spans wanted;
};

/* Takes from the front of `rest` the next run of pages that have contents. */
static bool next_run(const struct shared_memory *shared, const struct shared_area *area,
                     struct span *rest, struct span *run)
{
    if (area->file < 0)
        return live_memory_next_run(shared->memory, 0, rest, run);
    uint64_t origin = area->span.start - area->offset;
    off_t data = lseek(area->file, (off_t)(rest->start - origin), SEEK_DATA);
    off_t hole = data < 0 ? data : lseek(area->file, data, SEEK_HOLE);
    *run = (struct span){MAX(rest->start, (origin + data) & -(uint64_t)TARGET_PAGE_BYTES),
                         MIN(rest->end, roundup(origin + hole, TARGET_PAGE_BYTES))};
    rest->start = run->end;
    return hole > data && run->start < run->end;
}

static void read_piece(const struct shared_memory *shared, const struct shared_area *area,
                       struct span piece, void *out)
{
    size_t bytes = piece.end - piece.start;
    if (area->file < 0) {
        live_memory_read(shared->memory, piece.start, out, bytes);
        return;
    }
    ssize_t done =
        pread(area->file, out, bytes, (off_t)(piece.start - area->span.start + area->offset));
    memset((char *)out + MAX(done, 0), 0, bytes - MAX(done, 0));
}

static uint64_t content_bytes(const struct shared_memory *shared, const struct shared_area *area)
{
    uint64_t bytes = 0;
    for (struct span rest = area->span, run; next_run(shared, area, &rest, &run);)
        bytes += run.end - run.start;
    return bytes;
}

/* Opens the file unless all is in memory. Returns how many bytes there are to read. */
static uint64_t choose_source(struct shared_memory *shared, struct shared_area *area,
                              const struct area *mapping)
{
    uint64_t resident_bytes = mapping->rss_bytes + mapping->hugetlb_bytes;
    if (resident_bytes == area->span.end - area->span.start || mapping->hugetlb_bytes > 0)
        return resident_bytes;
    char *path = area_locate(shared->target->modules->pid, mapping);
    area->file = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    free(path);
    if (area->file >= 0) {
        uint64_t bytes = content_bytes(shared, area), more = bytes - MIN(bytes, resident_bytes);
        if (shared->unmapped_bytes + more <= MOST_UNMAPPED_BYTES) {
            shared->unmapped_bytes += more;
            return bytes;
        }
        close(area->file);
        area->file = -1;
    }
    target_add_doubt(shared->target, "pages of the shared mapping %s that are not in its memory",
                     mapping->name);
    return resident_bytes;
}

/* Sets `wanted` to pieces that point into private memory, as far as there is room for them. Returns
 * whether there is any. */
static bool find_pointers(const struct shared_memory *shared, struct shared_area *area,
                          uint64_t *wanted_bytes)
{
    uint64_t *words = must_alloc(READ_BUFFER_BYTES, 1);
    bool has_any = false;
    for (struct span rest = area->span, run; next_run(shared, area, &rest, &run);) {
        for (struct span piece; run.start < run.end; run.start = piece.end) {
            piece = (struct span){run.start, MIN(run.end, run.start + READ_BUFFER_BYTES)};
            uint64_t bytes = piece.end - piece.start;
            read_piece(shared, area, piece, words);
            if (!spans_hold_any(&shared->anonymous, words, bytes / WORD_BYTES))
                continue;
            has_any = true;
            if (shared->saved_bytes + *wanted_bytes + bytes <= MOST_SAVED_BYTES) {
                spans_add(&area->wanted, piece);
                *wanted_bytes += bytes;
            }
        }
    }
    free(words);
    return has_any;
}

static void close_area(struct shared_area *area)
{
    if (area->file >= 0)
        close(area->file);
    spans_free(&area->wanted);
}

bool shared_memory_add(struct shared_memory *shared, const struct area *mapping)
{
    /* The process cannot have put a pointer in a file that it has opened only to read. */
    if (!mapping->may_be_written)
        return false;
    struct shared_area area = {mapping->span, .file = -1, .offset = mapping->offset};
    uint64_t bytes = choose_source(shared, &area, mapping), wanted_bytes = 0;
    if (shared->saved_bytes + bytes > SMALL_BYTES && !find_pointers(shared, &area, &wanted_bytes)) {
        close_area(&area);
        return false;
    }
    if (shared->saved_bytes + bytes <= MOST_SAVED_BYTES) {
        spans_free(&area.wanted);
        spans_add(&area.wanted, area.span);
        wanted_bytes = bytes;
    } else {
        /* By the time of the stop, a pointer may have moved to another piece. */
        target_add_doubt(shared->target, "the shared mapping %s, which is too large to copy",
                         mapping->name);
    }
    shared->saved_bytes += wanted_bytes;
    APPEND(shared->areas, shared->count, shared->capacity, area);
    return true;
}

void shared_memory_save(struct shared_memory *shared, void *context,
                        void (*save)(void *context, struct span piece, char *bytes))
{
    for (struct shared_area *area = shared->areas; area < shared->areas + shared->count; area++) {
        for (size_t i = 0; i < area->wanted.count; i++) {
            for (struct span rest = area->wanted.items[i], run;
                 next_run(shared, area, &rest, &run);) {
                char *bytes = must(malloc(run.end - run.start));
                read_piece(shared, area, run, bytes);
                save(context, run, bytes);
            }
        }
    }
}

void shared_memory_free(struct shared_memory *shared)
{
    for (size_t i = 0; i < shared->count; i++)
        close_area(&shared->areas[i]);
    free(shared->areas);
    spans_free(&shared->anonymous);
    *shared = (struct shared_memory){0};
}
