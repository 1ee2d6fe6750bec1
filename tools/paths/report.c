#include "tools/paths/report.h"

#include "tools/paths/names/path_names.h"
#include "tools/paths/path_builder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* In the place of a shape. A freed block was freed behind the library's back, as can happen after
 * an attach. A foreign one is another allocator's, or from a stretch that is not glibc's. */
#define SHAPE_UNREACHED UINT32_MAX
#define SHAPE_FREED (UINT32_MAX - 1)
#define SHAPE_FOREIGN (UINT32_MAX - 2)

static void write_finding(enum finding_kind kind, uint64_t subject, const char *text)
{
    size_t bytes = text ? strnlen(text, FINDING_TEXT_BYTES - 1) : 0;
    while (bytes > 0 && (text[bytes] & 0xc0) == 0x80)
        bytes--; /* not in the middle of a character */
    fwrite(&(struct finding){kind, bytes, subject}, sizeof(struct finding), 1, stdout);
    if (bytes > 0)
        fwrite(text, 1, bytes, stdout);
}

void report_empty(enum searched_heap heap)
{
    write_finding(FINDING_BEGIN, heap, NULL);
    write_finding(FINDING_END, heap, NULL);
}

void report_refusal(enum searched_heap heap, const char *reason)
{
    write_finding(FINDING_REFUSAL, heap, reason);
}

static uint32_t parcel_of(struct search *search, const struct sample *sample)
{
    unsigned left_bytes;
    return parcels_find(search->parcels, sample->address, &left_bytes);
}

static void find_shapes(struct samples *samples, struct search *search, struct path_names *names)
{
    struct sample *end = samples->items + samples->count;
    for (const struct sample *sample = samples->items; sample < end; sample++) {
        uint32_t parcel = parcel_of(search, sample);
        if (parcel != NO_PARCEL)
            search->marks[parcel] |= MARK_SAMPLED;
    }
    struct trails *trails = trails_create(search);
    for (struct sample *sample = samples->items; sample < end; sample++) {
        uint32_t parcel = parcel_of(search, sample);
        if (parcel == NO_PARCEL) {
            sample->shape = SHAPE_FOREIGN;
        } else if (!(search->marks[parcel] & MARK_REACHED)) {
            sample->shape =
                search->parcels->kinds[parcel] == PARCEL_FREE ? SHAPE_FREED : SHAPE_UNREACHED;
        } else {
            struct heap_chain chain;
            trails_chain(trails, parcel, &chain);
            sample->shape = path_names_add(names, &chain);
        }
    }
    trails_destroy(trails);
}

static int compare_shapes(const void *left, const void *right)
{
    const struct sample *a = left, *b = right;
    return a->shape != b->shape ? (a->shape > b->shape) - (a->shape < b->shape)
                                : (a->token > b->token) - (a->token < b->token);
}

static const char *text_of(const struct report *report, struct path_names *names, uint32_t shape)
{
    switch (shape) {
    case SHAPE_UNREACHED:
        return report->doubt;
    case SHAPE_FREED:
        return "(freed by a call that was not recorded)";
    case SHAPE_FOREIGN:
        return "(not in this allocator's heap, so not searched for)";
    default:
        return path_names_text(names, shape);
    }
}

static void write_samples(const struct report *report, struct path_names *names)
{
    struct sample *items = report->samples->items;
    qsort(items, report->samples->count, sizeof *items, compare_shapes);
    write_finding(FINDING_BEGIN, report->heap, NULL);
    for (size_t i = 0; i < report->samples->count; i++) {
        bool is_new = i == 0 || items[i].shape != items[i - 1].shape;
        if (items[i].shape == SHAPE_UNREACHED && !report->doubt)
            write_finding(FINDING_UNREACHABLE, items[i].token, NULL);
        else
            write_finding(FINDING_PATH, items[i].token,
                          is_new ? text_of(report, names, items[i].shape) : NULL);
    }
    write_finding(FINDING_END, report->heap, NULL);
}

static bool peek(void *frozen, uint64_t address, void *out, size_t bytes)
{
    return frozen_peek(frozen, address, out, bytes);
}

bool report_snapshot(const struct report *report, struct search *search)
{
    if (!frozen_is_intact(search->frozen))
        return false;
    struct heap_reader reader = {report->modules, peek, search->frozen};
    struct path_names *names = path_names_create(&reader, report->debuginfod);
    find_shapes(report->samples, search, names);
    bool is_intact = frozen_is_intact(search->frozen);
    if (is_intact)
        write_samples(report, names);
    path_names_destroy(names);
    return is_intact;
}
