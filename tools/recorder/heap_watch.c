#include "tools/recorder/heap_watch.h"

#include "base/hash.h"
#include "tools/support/memory.h"
#include "tools/target/proc.h"
#include "tools/target/unseen_heaps.h"
#include "trace/facts.h"

#include <pthread.h>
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
    if (proc_status_number(pid, "VmLib") != 0)
        watch->has_looked = true;
}

/* A build runs a few programs thousands of times, so each file is read once. */
static heap_set heaps_of_program(const char *path)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct map sets_plus_one;
    struct stat status;
    if (stat(path, &status) != 0)
        return 0;
    uint64_t key = hash_number(hash_number(status.st_dev) ^ status.st_ino);
    key = hash_number(key ^ ((uint64_t)status.st_ctim.tv_sec << 30) ^
                      (uint64_t)status.st_ctim.tv_nsec);
    pthread_mutex_lock(&lock);
    struct binary binary;
    if (!map_get(&sets_plus_one, key) && binary_open(&binary, path) == NULL) {
        map_set(&sets_plus_one, key, heap_signs_find(&binary, true) + 1);
        binary_close(&binary);
    }
    heap_set set_plus_one = map_get(&sets_plus_one, key);
    pthread_mutex_unlock(&lock);
    return set_plus_one ? set_plus_one - 1 : 0;
}

/* The environment has gone with the process, so a heap that it can turn off is not named. */
static bool may_have_setting(const char *setting, void *context)
{
    (void)setting, (void)context;
    return true;
}

void heap_watch_finish(struct heap_watch *watch, const char *program)
{
    if (!watch->has_looked && program)
        watch->found |= heap_set_in_use(heaps_of_program(program), may_have_setting, NULL);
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
