/* Finds tcmalloc's tables among a module's data, by what is in them. */
#include "tools/heaps/tcmalloc/tcmalloc.h"

#include "tools/target/word_cursor.h"

enum { LARGEST_CLASS_BYTES = 256 * 1024, LEAST_CLASSES = 32 };

static bool is_ring(struct target *target, uint64_t head)
{
    uint64_t next = target_word(target, head + offsetof(struct tcmalloc_span, next));
    return target_word(target, next + offsetof(struct tcmalloc_span, previous)) == head;
}

/* Each names its own class. */
static bool are_central_lists(const struct tcmalloc_heap *tcmalloc)
{
    for (unsigned i = 1; i < LEAST_CLASSES; i++) {
        uint64_t list = tcmalloc_central_list_at(tcmalloc, i);
        if (target_word(tcmalloc->target,
                        list + offsetof(struct tcmalloc_central_list, size_class)) != i)
            return false;
    }
    return is_ring(tcmalloc->target,
                   tcmalloc->central_lists + offsetof(struct tcmalloc_central_list, full_spans));
}

static bool find_central_lists(struct tcmalloc_heap *tcmalloc)
{
    for (struct word_cursor it = word_cursor_over(tcmalloc->data);
         word_cursor_next(&it, tcmalloc->target);) {
        tcmalloc->central_lists = it.at - offsetof(struct tcmalloc_central_list, size_class) -
                                  sizeof(struct tcmalloc_central_list);
        if (it.word == 1 && are_central_lists(tcmalloc))
            return true;
    }
    return false;
}

/* The sizes rise from 0 to the largest. */
static bool read_sizes(struct tcmalloc_heap *tcmalloc, uint64_t address)
{
    const uint32_t *sizes = tcmalloc->class_bytes;
    target_peek(tcmalloc->target, address, tcmalloc->class_bytes, sizeof tcmalloc->class_bytes);
    unsigned count = 1;
    while (count < TCMALLOC_MOST_CLASSES && sizes[count] > sizes[count - 1] &&
           sizes[count] % WORD_BYTES == 0 && sizes[count - 1] != LARGEST_CLASS_BYTES)
        count++;
    tcmalloc->class_count = count;
    return sizes[0] == 0 && count >= LEAST_CLASSES && sizes[count - 1] == LARGEST_CLASS_BYTES;
}

/* The table begins 0, 8, 16, and is aligned only to 4 bytes. */
static bool find_sizes(struct tcmalloc_heap *tcmalloc)
{
    for (struct word_cursor it = word_cursor_over(tcmalloc->data);
         word_cursor_next(&it, tcmalloc->target);)
        if ((it.word == UINT64_C(8) << 32 && read_sizes(tcmalloc, it.at)) ||
            (it.word == (UINT64_C(16) << 32 | 8) && read_sizes(tcmalloc, it.at - 4)))
            return true;
    return false;
}

/* The address of the record of any span of small blocks, or 0. */
static uint64_t some_span(const struct tcmalloc_heap *tcmalloc)
{
    for (unsigned i = 1; i < tcmalloc->class_count; i++) {
        uint64_t address = tcmalloc_central_list_at(tcmalloc, i);
        struct tcmalloc_central_list list;
        target_peek(tcmalloc->target, address, &list, sizeof list);
        if (list.full_spans.next - address >= sizeof list)
            return list.full_spans.next;
        if (list.other_spans.next - address >= sizeof list)
            return list.other_spans.next;
    }
    return 0;
}

/* The root is what leads from a span's page back to its record. */
static bool find_page_map(struct tcmalloc_heap *tcmalloc)
{
    struct target *target = tcmalloc->target;
    uint64_t record = some_span(tcmalloc), page = target_word(target, record);
    for (struct word_cursor it = word_cursor_over(tcmalloc->data);
         page != 0 && word_cursor_next(&it, target);) {
        tcmalloc->page_map = it.at - page / TCMALLOC_LEAF_ENTRIES * WORD_BYTES;
        if (span_holds(tcmalloc->data, tcmalloc->page_map) &&
            tcmalloc->data.end - tcmalloc->page_map >= TCMALLOC_ROOT_ENTRIES * WORD_BYTES &&
            target_region_at(target, it.word) &&
            target_word(target, it.word + page % TCMALLOC_LEAF_ENTRIES * WORD_BYTES) == record)
            return true;
    }
    return false;
}

bool tcmalloc_find(struct tcmalloc_heap *tcmalloc)
{
    return tcmalloc->data.end - tcmalloc->data.start >= TCMALLOC_ROOT_ENTRIES * WORD_BYTES &&
           find_central_lists(tcmalloc) && find_sizes(tcmalloc) && find_page_map(tcmalloc);
}
