/* The calling thread's labels. Setting one sends nothing: each sample carries a copy. */
#ifndef RUNTIME_PRODUCER_LABELS_H
#define RUNTIME_PRODUCER_LABELS_H

#include "base/thread_local.h"
#include "channel/messages.h"

struct labels {
    size_t count;
    size_t bytes;
    /* Key, value, key..., each with its NUL. Keys are sorted, so equal sets have equal bytes. */
    char text[MESSAGE_LABELS_BYTES];
};

extern THREAD_LOCAL struct labels memgc_labels;

/* As memgc_record_label(). */
int memgc_labels_set(const char *key, const char *value);

#endif
