#include "tools/recorder/heap_watch.h"

#include "tools/support/memory.h"
#include "tools/target/proc.h"
#include "tools/target/unseen_heaps.h"
#include "trace/facts.h"

#include <stdlib.h>

void heap_watch_look(struct heap_watch *watch, pid_t pid)
{
    static struct map known_files;
    /* It is 0 once the first thread has exited, and the others may yet load libraries. */
    long code_kib = proc_status_number(pid, "VmLib");
    if (code_kib != 0 && code_kib == watch->code_kib)
        return;
    watch->code_kib = code_kib;
    watch->found |= unseen_heaps_find(pid, &known_files);
}

void heap_watch_write(struct heap_watch *watch, struct encoder *encoder)
{
    heap_set fresh = watch->found & ~watch->written;
    watch->written |= fresh;
    for (const struct unseen_heap *heap; (heap = heap_set_take(&fresh));) {
        memgc_encoder_fact(encoder, 0, FACT_UNSEEN_HEAP, 0, heap->name);
        char *text = must_format("cannot see into %s; %s", heap->name, heap->advice);
        memgc_encoder_notice(encoder, text);
        free(text);
    }
}
