/* What a search finds of every block of a heap: who holds them, their types, and what is lost.
 *
 * It has names and sizes, and nothing of the program's memory. Sizes are the allocator's usable
 * sizes. Rows too small to matter are summed into one, so a summary stays small and still adds up.
 */
#ifndef TOOLS_PATHS_HEAP_SUMMARY_H
#define TOOLS_PATHS_HEAP_SUMMARY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct block_total {
    uint64_t bytes, blocks;
};

#define NO_HOLDER UINT32_MAX

/* A node of the dominator tree, folded by type and field. Its path is the steps from its top. */
struct summary_holder {
    uint32_t parent; /* an earlier holder, or NO_HOLDER */
    /* Continues the parent's path, in the notation of base/path_notation.h: `global server`, then
     * ` → Server.sessions`. It has no count of repeats, so equal paths of two snapshots match. */
    char *step;
    struct block_total retained; /* what would be freed without it; its children's is included */
    uint64_t untyped_bytes;      /* of those, reached only through words of unknown type */
    bool is_guess;               /* the step is by a word that may be no pointer */
    bool is_shared;              /* several hold this memory, and the step names them */
};

/* Blocks of one type, or of one size if their type is unknown. */
struct summary_type {
    char *name;
    struct block_total own;
};

/* The structures that no root reaches, by the type or size of the block that heads each. */
struct summary_loss {
    char *head;
    uint64_t structures;
    struct block_total total;
    char *doubt; /* NULL if they are lost; else why they may be alive */
};

struct heap_summary {
    struct block_total live;      /* every block in use, reached or not */
    struct block_total lost;      /* in a collected heap, garbage */
    struct block_total unreached; /* not lost, since there is doubt */

    struct summary_holder *holders;
    struct summary_type *types;
    struct summary_loss *losses;
    size_t holder_count, type_count, loss_count;

    char **paths; /* of the sampled blocks, with counts of repeats */
    size_t path_count;
    /* The file of the module that holds the most and has no debug information; or NULL. */
    char *stripped_module;
};

struct heap;
struct sampled_blocks;

/* Any member may be zero. */
struct summary_options {
    struct sampled_blocks *samples; /* each is given its path, its holder and its loss */
    bool debuginfod;                /* as in struct symbols_options */
    /* Called before each stage of the work, with words for it, such as "finding dominators". */
    void (*progress)(const char *stage);
};

/* Searches a heap that has been walked. Returns false, with an empty summary, if the target's
 * memory has gone. */
bool heap_summary_make(struct heap_summary *summary, struct heap *heap,
                       const struct summary_options *options);
void heap_summary_free(struct heap_summary *summary);

#endif
