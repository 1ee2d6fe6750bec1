/* The kernel names only the first stack and the heap of brk(). Other anonymous mappings are known
 * by their neighbours, as glibc and the loader lay them out. */
#include "tools/recorder/smaps.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    ARENA_BYTES = 64 << 20, /* that glibc reserves, and aligns, for each heap of its threads */
    LARGEST_GUARD_BYTES = 64 << 10,
    /* Past this, what follows a library's data is likelier a mapping that has merged with it. */
    LARGEST_LIBRARY_BSS_BYTES = 4 << 20,
};

enum backing { BACKING_NONE, BACKING_FILE, BACKING_STACK, BACKING_HEAP, BACKING_RECORDER };

struct mapping {
    uint64_t start, end;
    bool is_accessible, is_writable;
    enum backing backing;
    uint64_t inode;
    uint64_t rss_bytes, pss_bytes, anonymous_bytes;
};

struct scan {
    struct smaps sums;
    struct mapping before, present;
    uint64_t program_inode; /* of the lowest file, which is the program */
};

static enum backing backing_of(const char *name)
{
    if (strncmp(name, "/memfd:memgc ", strlen("/memfd:memgc ")) == 0)
        return BACKING_RECORDER;
    if (strcmp(name, "[heap]\n") == 0)
        return BACKING_HEAP;
    if (strcmp(name, "[stack]\n") == 0)
        return BACKING_STACK;
    return *name == '/' ? BACKING_FILE : BACKING_NONE;
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE NAME". Other lines begin with a capital. */
static bool parse_heading(char *line, struct mapping *mapping)
{
    enum { RANGE, PERMISSIONS, OFFSET, DEVICE, INODE, FIELDS };
    if (line[strspn(line, "0123456789abcdef")] != '-')
        return false;
    char *fields[FIELDS];
    for (int i = 0; i < FIELDS; i++)
        if (!(fields[i] = strsep(&line, " ")))
            return false;
    char *dash;
    *mapping = (struct mapping){
        .start = strtoull(fields[RANGE], &dash, 16),
        .is_accessible = strncmp(fields[PERMISSIONS], "---", 3) != 0,
        .is_writable = strchr(fields[PERMISSIONS], 'w'),
        .backing = line ? backing_of(line + strspn(line, " ")) : BACKING_NONE,
        .inode = strtoull(fields[INODE], NULL, 10),
    };
    mapping->end = strtoull(dash + 1, NULL, 16);
    return true;
}

static void parse_size(const char *line, const char *key, uint64_t *bytes)
{
    if (strncmp(line, key, strlen(key)) == 0)
        *bytes = strtoull(line + strlen(key), NULL, 10) * 1024;
}

static bool is_reserve(const struct mapping *mapping)
{
    return mapping->backing == BACKING_NONE && !mapping->is_accessible;
}

/* Of the anonymous pages of the present mapping. */
static enum page_kind kind_of(const struct scan *scan, const struct mapping *next)
{
    const struct mapping *before = &scan->before, *present = &scan->present;
    if (present->backing != BACKING_NONE)
        return present->backing == BACKING_STACK  ? PAGES_STACKS
               : present->backing == BACKING_HEAP ? PAGES_HEAP
                                                  : PAGES_DATA;
    uint64_t bytes = present->end - present->start;
    bool has_reserve = is_reserve(next) && next->start == present->end;
    if (present->start % ARENA_BYTES == 0 && has_reserve && next->end % ARENA_BYTES == 0)
        return PAGES_HEAP;
    if (before->end != present->start)
        return PAGES_MAPPINGS;
    if (is_reserve(before) && before->end - before->start <= LARGEST_GUARD_BYTES)
        return present->start % ARENA_BYTES == 0 ? PAGES_HEAP : PAGES_STACKS;
    if (before->backing == BACKING_FILE && before->is_writable &&
        (before->inode == scan->program_inode || bytes <= LARGEST_LIBRARY_BSS_BYTES))
        return PAGES_DATA;
    return PAGES_MAPPINGS;
}

/* Counts the present mapping, and moves on. */
static void advance(struct scan *scan, const struct mapping *next)
{
    const struct mapping *present = &scan->present;
    if (present->backing == BACKING_FILE && !scan->program_inode)
        scan->program_inode = present->inode;
    if (present->rss_bytes > 0 && present->backing != BACKING_RECORDER &&
        present->anonymous_bytes <= present->rss_bytes) {
        /* The kernel gives one share for both kinds of page in a mapping. */
        uint64_t anonymous_share =
            (uint64_t)((double)present->pss_bytes *
                       ((double)present->anonymous_bytes / (double)present->rss_bytes));
        enum page_kind kind = kind_of(scan, next);
        scan->sums.resident_bytes[kind] += present->anonymous_bytes;
        scan->sums.share_bytes[kind] += anonymous_share;
        scan->sums.resident_bytes[PAGES_FILES] += present->rss_bytes - present->anonymous_bytes;
        scan->sums.share_bytes[PAGES_FILES] += present->pss_bytes - anonymous_share;
    }
    scan->before = scan->present;
    scan->present = *next;
}

struct smaps smaps_read(FILE *text)
{
    struct scan scan = {0};
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, text) > 0) {
        struct mapping next;
        if (parse_heading(line, &next)) {
            advance(&scan, &next);
        } else {
            parse_size(line, "Rss:", &scan.present.rss_bytes);
            parse_size(line, "Pss:", &scan.present.pss_bytes);
            parse_size(line, "Anonymous:", &scan.present.anonymous_bytes);
        }
    }
    advance(&scan, &(struct mapping){0});
    free(line);
    return scan.sums;
}
