#include "tools/recorder/flight/window_snapshots.h"

#include "tools/support/map.h"
#include "tools/support/memory.h"

#include <string.h>

enum {
    TALLY_BYTES = 20, /* about, besides its texts */
    TRACE_SHARE = 4,  /* the tallies of old snapshots take one part in so many */
};

struct surveyed_snapshot {
    uint64_t position, heap;
    uint64_t tally_bytes;
    bool has_ended;
    enum { KEEP_NOTHING, KEEP_TALLIES, KEEP_ALL } choice;
};

void window_snapshots_survey(struct window_snapshots *snapshots, uint64_t position,
                             const struct memgc_trace_event *event)
{
    if (event->kind == MEMGC_TRACE_PATHS_BEGIN) {
        APPEND(snapshots->items, snapshots->count, snapshots->capacity,
               (struct surveyed_snapshot){position, .heap = event->heap});
    } else if (event->kind == MEMGC_TRACE_TALLY && snapshots->count > 0) {
        snapshots->items[snapshots->count - 1].tally_bytes +=
            TALLY_BYTES + strlen(event->tally.name) + strlen(event->tally.remark);
    } else if (event->kind == MEMGC_TRACE_PATHS_END) {
        size_t i = snapshots->count;
        while (i > 0 && snapshots->items[i - 1].heap != event->heap)
            i--;
        if (i > 0)
            snapshots->items[i - 1].has_ended = true;
    }
}

/* That is the last whole one, and a later one that is still being written. */
static void choose_last_of_each_heap(struct window_snapshots *snapshots)
{
    enum { SEEN_OPEN = 1, SEEN_WHOLE };
    struct map seen = {0};
    for (size_t i = snapshots->count; i-- > 0;) {
        struct surveyed_snapshot *it = &snapshots->items[i];
        uint32_t rank = it->has_ended ? SEEN_WHOLE : SEEN_OPEN;
        it->choice = rank > map_get(&seen, it->heap) ? KEEP_ALL : KEEP_NOTHING;
        if (it->choice == KEEP_ALL)
            map_set(&seen, it->heap, rank);
    }
    map_free(&seen);
}

static bool is_candidate(const struct surveyed_snapshot *snapshot)
{
    return snapshot->choice == KEEP_NOTHING && snapshot->has_ended && snapshot->tally_bytes > 0;
}

static void keep_if_room(struct surveyed_snapshot *snapshot, uint64_t *room_bytes)
{
    if (is_candidate(snapshot) && snapshot->tally_bytes <= *room_bytes) {
        snapshot->choice = KEEP_TALLIES;
        *room_bytes -= snapshot->tally_bytes;
    }
}

void window_snapshots_begin_copy(struct window_snapshots *snapshots, uint64_t trace_bytes)
{
    snapshots->next = snapshots->open_count = 0;
    snapshots->keeps_paths = snapshots->keeps_tallies = false;
    choose_last_of_each_heap(snapshots);
    uint64_t room_bytes = trace_bytes / TRACE_SHARE;
    size_t first = 0;
    while (first < snapshots->count && !is_candidate(&snapshots->items[first]))
        first++;
    if (first < snapshots->count)
        keep_if_room(&snapshots->items[first], &room_bytes);
    for (size_t i = snapshots->count; i-- > first;)
        keep_if_room(&snapshots->items[i], &room_bytes);
}

static bool keeps_beginning(struct window_snapshots *snapshots, uint64_t position, bool is_recent)
{
    bool was_surveyed = snapshots->next < snapshots->count &&
                        snapshots->items[snapshots->next].position == position;
    unsigned choice = was_surveyed ? snapshots->items[snapshots->next++].choice : KEEP_ALL;
    snapshots->keeps_paths = is_recent || choice == KEEP_ALL;
    snapshots->keeps_tallies = is_recent || choice != KEEP_NOTHING;
    snapshots->open_count += snapshots->keeps_tallies;
    return snapshots->keeps_tallies;
}

bool window_snapshots_keep(struct window_snapshots *snapshots, uint64_t position, bool is_recent,
                           const struct memgc_trace_event *event)
{
    switch (event->kind) {
    case MEMGC_TRACE_PATHS_BEGIN:
        return keeps_beginning(snapshots, position, is_recent);
    case MEMGC_TRACE_PATH:
        return snapshots->open_count > 0 && snapshots->keeps_paths;
    case MEMGC_TRACE_PATHS_END:
        if (snapshots->open_count == 0)
            return false;
        snapshots->open_count--;
        return true;
    default: /* those of coverage follow the end of their snapshot */
        return snapshots->keeps_tallies;
    }
}

void window_snapshots_free(struct window_snapshots *snapshots)
{
    free(snapshots->items);
}
