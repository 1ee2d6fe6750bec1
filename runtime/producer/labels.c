#include "runtime/producer/labels.h"

#include <errno.h>

THREAD_LOCAL struct labels memgc_labels;

static size_t pair_bytes(const char *pair)
{
    size_t key_bytes = strlen(pair) + 1;
    return key_bytes + strlen(pair + key_bytes) + 1;
}

int memgc_labels_set(const char *key, const char *value)
{
    if (!key || !*key)
        return -EINVAL;
    struct labels *labels = &memgc_labels;
    char *pair = labels->text, *end = labels->text + labels->bytes;
    while (pair < end && strcmp(pair, key) < 0)
        pair += pair_bytes(pair);

    size_t old_bytes = pair < end && strcmp(pair, key) == 0 ? pair_bytes(pair) : 0;
    size_t new_bytes = value ? strlen(key) + strlen(value) + 2 : 0;
    size_t bytes = labels->bytes - old_bytes + new_bytes;
    size_t count = labels->count - (old_bytes > 0) + (new_bytes > 0);
    if (bytes > sizeof labels->text || count > MESSAGE_MAX_LABELS)
        return -E2BIG;

    memmove(pair + new_bytes, pair + old_bytes, end - (pair + old_bytes));
    if (value)
        stpcpy(stpcpy(pair, key) + 1, value);
    labels->bytes = bytes;
    labels->count = count;
    return 0;
}
