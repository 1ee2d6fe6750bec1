#include "tools/target/snapshot_way.h"

#include "tools/support/memory.h"
#include "tools/support/units.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    /* Copying so much stops a program for about half a second. */
    MOST_COPIED_BYTES = 1 << 30,
    /* One that exits can as well wait for the search, which then needs no memory for a copy. */
    MOST_COPIED_AT_EXIT_BYTES = 256 << 20,
    /* The search takes this, and up to a third of the heap. */
    SEARCH_BASE_BYTES = 16 << 20,
    /* The copy is one task, and the program may be about to start others. */
    SPARE_TASKS = 8,
};

static uint64_t search_bytes(const struct snapshot_needs *needs)
{
    return SEARCH_BASE_BYTES + needs->written_bytes / 3 + needs->saved_bytes;
}

/* A fork comes to this if the program writes to every page while the copy lives. */
static uint64_t copy_bytes(const struct snapshot_needs *needs, enum snapshot_way way)
{
    return way == WAY_FORK     ? needs->written_bytes + needs->page_table_bytes
           : way == WAY_MEMORY ? needs->written_bytes + needs->saved_bytes
                               : 0;
}

/* These return NULL, or a new string that says what is lacking. */

static char *lack_of_bytes(const char *what, uint64_t bytes, const struct margin *margin)
{
    if (bytes <= margin->left)
        return NULL;
    return must_format("%s needs %s, and %s leaves %s", what, human_bytes((double)bytes).text,
                       margin->limit, human_bytes((double)margin->left).text);
}

static char *lack_of_room(const struct snapshot_needs *needs, const struct headroom *room,
                          enum snapshot_way way)
{
    const char *what = way == WAY_FORK ? "a fork" : way == WAY_MEMORY ? "a copy" : "the search";
    uint64_t copy = copy_bytes(needs, way), search = search_bytes(needs);
    if (way == WAY_FORK && room->tasks.left < SPARE_TASKS)
        return must_format("a fork needs room for %d more tasks, and %s leaves %" PRIu64,
                           SPARE_TASKS, room->tasks.limit, room->tasks.left);
    /* The searcher writes a core, and so is charged for it. A fork is charged to the program. */
    return lack_of_bytes(what, copy + search, &room->common_memory)
               ?: lack_of_bytes(what, way == WAY_FORK ? copy : 0, &room->memory)
               ?: lack_of_bytes(what, (way == WAY_FORK ? needs->committed_bytes : copy) + search,
                                &room->commit);
}

static bool can_copy(const struct snapshot_needs *needs, const struct headroom *room)
{
    char *lack = lack_of_room(needs, room, WAY_MEMORY);
    bool fits = !lack;
    free(lack);
    return fits && needs->written_bytes <=
                       (needs->is_exiting ? MOST_COPIED_AT_EXIT_BYTES : MOST_COPIED_BYTES);
}

char *snapshot_way_choose(const struct snapshot_needs *needs, const struct headroom *room,
                          enum snapshot_way *way)
{
    char *lack = lack_of_room(needs, room, WAY_IN_PLACE);
    if (lack)
        return lack;
    if (needs->wants_file) {
        *way = needs->needs_process ? WAY_IN_PLACE : WAY_FILE;
        return NULL;
    }
    *way = can_copy(needs, room) && !needs->needs_process ? WAY_MEMORY : WAY_IN_PLACE;
    /* A fork would outlive it, and whoever waits for its end would find one more child. */
    if (needs->is_exiting)
        return NULL;
    lack = needs->fork_obstacle ? must_strdup(needs->fork_obstacle)
                                : lack_of_room(needs, room, WAY_FORK);
    char *problem = NULL;
    if (!lack)
        *way = WAY_FORK;
    else if (*way != WAY_MEMORY)
        problem = must_format("%s. `memgc why` with --through-file does without a fork, but "
                              "stops the program until %s have been %s",
                              lack, human_bytes((double)needs->written_bytes).text,
                              needs->needs_process ? "searched" : "written to disk");
    free(lack);
    return problem;
}

uint64_t snapshot_way_allowance(const struct snapshot_needs *needs, const struct headroom *room,
                                enum snapshot_way way)
{
    uint64_t left = room->common_memory.left;
    return left == UINT64_MAX ? left : left - MIN(left, copy_bytes(needs, way));
}
