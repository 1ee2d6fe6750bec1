#include "tools/analysis/holders.h"

#include "base/path_notation.h"
#include "tools/support/memory.h"
#include "tools/support/text.h"

/* The samples of one site that one holder retains. */
struct held_samples {
    holder_id holder;
    struct ranked site;
};

static void ensure_top(struct holders *holders)
{
    if (holders->count == 0)
        APPEND(holders->items, holders->count, holders->capacity, (struct holder){.step = ""});
}

static holder_id find_child(struct holders *holders, holder_id parent, const char *step)
{
    size_t bytes = sizeof parent + strlen(step);
    char *key = must_alloc(bytes + 1, 1);
    stpcpy(mempcpy(key, &parent, sizeof parent), step);
    uint32_t number = intern(&holders->keys, key, bytes);
    free(key);
    if (number + 1 == holders->count) {
        const struct holder child = {parent, holders->items[parent].depth + 1,
                                     .step = interned_key(&holders->keys, number) + sizeof parent};
        APPEND(holders->items, holders->count, holders->capacity, child);
    }
    return number + 1;
}

holder_id holders_add(struct holders *holders, const struct holder *more)
{
    ensure_top(holders);
    if (holders->items[more->parent].depth == HOLDER_MAX_DEPTH)
        return more->parent;
    holder_id id = find_child(holders, more->parent, more->step);
    struct holder *holder = &holders->items[id];
    weight_add(&holder->retained, &more->retained);
    holder->untyped_bytes += more->untyped_bytes;
    holder->is_guess |= more->is_guess;
    holder->is_shared |= more->is_shared;
    if (more->parent == ALL_HOLDERS)
        weight_add(&holders->items[ALL_HOLDERS].retained, &more->retained);
    return id;
}

char *path_without_repeats(const char *path)
{
    char *text = must_strdup(path), *end = text;
    for (const char *repeats; (repeats = strstr(path, PATH_REPEATS));) {
        end = mempcpy(end, path, repeats - path);
        path = repeats + strlen(PATH_REPEATS);
        path += strspn(path, "0123456789");
    }
    stpcpy(end, path);
    return text;
}

holder_id holders_add_path(struct holders *holders, const char *path, const struct weight *weight)
{
    char *text = path_without_repeats(path);
    holder_id id = ALL_HOLDERS;
    for (const char *start = text; *start;) {
        const char *end = strstr(start + 1, PATH_ARROW) ?: start + strlen(start);
        char *step = must(strndup(start, end - start));
        id = holders_add(holders, &(struct holder){id, .step = step, .retained = *weight});
        free(step);
        start = end;
    }
    free(text);
    return id;
}

void holders_add_site(struct holders *holders, holder_id id, group_id site,
                      const struct weight *weight)
{
    if (id == ALL_HOLDERS)
        return;
    uint64_t key = (uint64_t)id << 32 | site;
    uint32_t number = map_get(&holders->sample_index, key);
    if (number == 0) {
        APPEND(holders->samples, holders->sample_count, holders->sample_capacity,
               (struct held_samples){id, .site.group = site});
        number = holders->sample_count;
        map_set(&holders->sample_index, key, number);
    }
    weight_add(&holders->samples[number - 1].site.weight, weight);
}

holder_id *holders_merge(struct holders *all, const struct holders *more)
{
    holder_id *ids = must_alloc(more->count + 1, sizeof *ids);
    for (holder_id id = 1; id < more->count; id++) {
        struct holder holder = more->items[id];
        holder.parent = ids[holder.parent];
        ids[id] = holders_add(all, &holder);
    }
    for (size_t i = 0; i < more->sample_count; i++) {
        const struct held_samples *it = &more->samples[i];
        holders_add_site(all, ids[it->holder], it->site.group, &it->site.weight);
    }
    return ids;
}

/* A holder has the sites of its descendants too. */
static void rank_sites(struct holders *holders)
{
    size_t count = holders->sample_count;
    struct held_samples *own = must_alloc(count + 1, sizeof *own);
    for (size_t i = 0; i < count; i++)
        own[i] = holders->samples[i];
    for (size_t i = 0; i < count; i++)
        for (holder_id id = own[i].holder; (id = holders->items[id].parent);)
            holders_add_site(holders, id, own[i].site.group, &own[i].site.weight);
    free(own);

    for (size_t i = 0; i < holders->sample_count; i++) {
        struct holder *holder = &holders->items[holders->samples[i].holder];
        holder->sites = must_realloc(holder->sites, holder->site_count + 1, sizeof *holder->sites);
        holder->sites[holder->site_count++] = holders->samples[i].site;
    }
    for (holder_id id = 1; id < holders->count; id++)
        ranked_sort(holders->items[id].sites, holders->items[id].site_count, ORDER_BYTES);
}

static int compare_sizes(const void *left, const void *right, void *context)
{
    const struct holder *items = context;
    holder_id a = *(const holder_id *)left, b = *(const holder_id *)right;
    return COMPARE(items[b].retained.bytes, items[a].retained.bytes) ?: COMPARE(a, b);
}

void holders_rank(struct holders *holders)
{
    ensure_top(holders);
    size_t count = holders->count - 1;
    holders->by_size = must_alloc(holders->count, sizeof *holders->by_size);
    for (size_t i = 0; i < count; i++)
        holders->by_size[i] = i + 1;
    qsort_r(holders->by_size, count, sizeof *holders->by_size, compare_sizes, holders->items);
    while (count-- > 0) {
        struct holder *holder = &holders->items[holders->by_size[count]];
        holder->next_sibling = holders->items[holder->parent].first_child;
        holders->items[holder->parent].first_child = holders->by_size[count];
    }
    rank_sites(holders);
}

char *holders_path(const struct holders *holders, holder_id id)
{
    size_t length = 0;
    for (holder_id at = id; at; at = holders->items[at].parent)
        length += strlen(holders->items[at].step);
    char *path = must_alloc(length + 1, 1);
    for (holder_id at = id; at; at = holders->items[at].parent) {
        size_t bytes = strlen(holders->items[at].step);
        length -= bytes;
        memcpy(path + length, holders->items[at].step, bytes);
    }
    return path;
}

const char *holder_name(const struct holder *holder)
{
    return holder->step + (text_starts_with(holder->step, PATH_ARROW) ? strlen(PATH_ARROW) : 0);
}

void holders_free(struct holders *holders)
{
    for (size_t i = 0; i < holders->count; i++)
        free(holders->items[i].sites);
    free(holders->items);
    free(holders->by_size);
    free(holders->samples);
    interner_free(&holders->keys);
    map_free(&holders->sample_index);
    *holders = (struct holders){0};
}
