/* What the searcher, a process that the recorder starts, writes on its standard output. */
#ifndef TOOLS_PATHS_FINDINGS_H
#define TOOLS_PATHS_FINDINGS_H

#include <stdint.h>

/* `memgc --search-heaps PID DIRECTORY RELEASE DEBUGINFOD`, each a number. The two addresses are of
 * the process's `struct heap_directory`, and of a word to clear once it has been copied, or 0. */
#define SEARCHER_ARGUMENT "--search-heaps"

enum finding_kind {
    FINDING_BEGIN, /* of the snapshot of a heap */
    FINDING_END,
    FINDING_REFUSAL, /* of a heap, with a text */
    FINDING_PATH,    /* of a token; without a text, it is the last one again */
    FINDING_UNREACHABLE,
};

/* The heaps that a search has to do with. */
enum searched_heap { SEARCHED_MALLOC, SEARCHED_BOEHM, SEARCHED_HEAPS };

enum { FINDING_TEXT_BYTES = 1024 };

struct finding {
    uint32_t kind;
    uint32_t text_bytes; /* that follow, with no NUL; fewer than FINDING_TEXT_BYTES */
    uint64_t subject;
};

/* The searcher's main(), given those four. */
int searcher_run(int count, char **arguments);

#endif
