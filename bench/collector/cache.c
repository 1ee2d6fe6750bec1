/* cache [MEGABYTES]
 *
 * A hash table with that much live data, which serves four requests for each entry. Every request
 * builds a short-lived reply from a random entry, and every second replaces that entry. So the old
 * data is changed and turned over all the time, which is hard on a generational collector.
 */
#include "bench/collector/memory.h"

#include <stdio.h>
#include <string.h>

enum { VALUE_BYTES = 96, VALUE_SPREAD = 128, ENTRIES_PER_BUCKET = 2, REQUESTS_PER_ENTRY = 4 };

struct entry {
    struct entry *next;
    char *value;
    uint64_t key;
};

static const struct memgc_field entry_fields[] = {
    MEMGC_FIELD(struct entry, next),
    MEMGC_FIELD(struct entry, value),
};
static const struct memgc_type entry_type = MEMGC_STRUCT("entry", struct entry, entry_fields);
static const struct memgc_type bytes_type = MEMGC_ARRAY("bytes", MEMGC_BYTES);
static const struct memgc_type buckets_type = MEMGC_ARRAY("buckets", MEMGC_REFS);

static struct entry **buckets;
static size_t bucket_count;

static uint64_t next_random(void)
{
    static uint64_t state;
    state = state * UINT64_C(6364136223846793005) + 1;
    return state >> 32;
}

static struct entry **find(uint64_t key)
{
    struct entry **link = &buckets[key % bucket_count];
    while (*link && (*link)->key != key)
        link = &(*link)->next;
    return link;
}

static void put(allocator *memory, uint64_t key)
{
    SCOPE_OPEN(memory);
    size_t bytes = VALUE_BYTES + next_random() % VALUE_SPREAD;
    char *value = memset(NEW(memory, &bytes_type, bytes), (int)(bytes % 100), bytes);
    ROOT(memory, value);
    struct entry *entry = NEW(memory, &entry_type, 0);
    struct entry **link = find(key), *replaced = *link;
    *entry = (struct entry){replaced ? replaced->next : NULL, value, key};
    SET(memory, *link, entry);
    SCOPE_CLOSE(memory);
    if (MUST_FREE && replaced) {
        free(replaced->value);
        free(replaced);
    }
}

static long get(allocator *memory, uint64_t key)
{
    unsigned char *reply = NEW(memory, &bytes_type, VALUE_BYTES);
    memcpy(reply, (*find(key))->value, VALUE_BYTES);
    long digest = reply[key % VALUE_BYTES];
    if (MUST_FREE)
        free(reply);
    return digest;
}

int main(int argc, char **argv)
{
    long megabytes = argc > 1 ? atol(argv[1]) : 1000;
    if (megabytes < 1)
        errx(2, "usage: cache [MEGABYTES]");
    size_t entry_bytes = sizeof(struct entry) + VALUE_BYTES + VALUE_SPREAD / 2;
    size_t entries = (size_t)megabytes * 1000000 / entry_bytes;

    memory_start();
    allocator *memory = memory_attach();
    SCOPE_OPEN(memory);
    ROOT(memory, buckets);
    bucket_count = entries / ENTRIES_PER_BUCKET;
    buckets = NEW(memory, &buckets_type, bucket_count);
    memset(buckets, 0, bucket_count * sizeof *buckets);
    for (uint64_t key = 0; key < entries; key++)
        put(memory, key);

    long digest = 0;
    for (size_t request = 0; request < entries * REQUESTS_PER_ENTRY; request++) {
        uint64_t key = next_random() % entries;
        digest += get(memory, key);
        if (request % 2 == 0)
            put(memory, key);
    }
    printf("%ld\n", digest);
    SCOPE_CLOSE(memory);
    memory_stop();
}
