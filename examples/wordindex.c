/* wordindex PATH...
 *
 * Indexes the words of every file under the paths, and prints the commonest. Each word that is read
 * becomes a collected string, most of which die young, while the index itself is promoted.
 */
#include <memgc.h>

#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <fts.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_BUCKETS = 1024, MAX_WORD_BYTES = 256, WORDS_SHOWN = 10 };

/* One file in which a word occurs. */
struct posting {
    char *path;
    struct posting *next;
};

struct entry {
    char *word;
    struct posting *postings;
    struct entry *next;
    long count;
};

struct index {
    struct entry **buckets;
    size_t entries;
};

static const struct memgc_field posting_fields[] = {
    MEMGC_FIELD(struct posting, path),
    MEMGC_FIELD(struct posting, next),
};
static const struct memgc_field entry_fields[] = {
    MEMGC_FIELD(struct entry, word),
    MEMGC_FIELD(struct entry, postings),
    MEMGC_FIELD(struct entry, next),
};
static const struct memgc_field index_fields[] = {MEMGC_FIELD(struct index, buckets)};

static const struct memgc_type string_type = MEMGC_ARRAY("string", MEMGC_BYTES);
static const struct memgc_type buckets_type = MEMGC_ARRAY("buckets", MEMGC_REFS);
static const struct memgc_type posting_type =
    MEMGC_STRUCT("posting", struct posting, posting_fields);
static const struct memgc_type entry_type = MEMGC_STRUCT("entry", struct entry, entry_fields);
static const struct memgc_type index_type = MEMGC_STRUCT("index", struct index, index_fields);

static struct memgc_mutator *mutator;

static void *checked(void *object)
{
    if (!object)
        err(EXIT_FAILURE, "cannot grow the index");
    return object;
}

static char *new_string(const char *text, size_t length)
{
    return memcpy(checked(memgc_new_array(mutator, &string_type, length + 1)), text, length);
}

static struct entry **bucket_for(struct entry **buckets, const char *word)
{
    uint64_t hash = 0;
    for (; *word; word++)
        hash = (hash + (unsigned char)*word) * UINT64_C(0x9e3779b97f4a7c15);
    return &buckets[(hash >> 32) % memgc_length(buckets)];
}

static void link_entry(struct entry **buckets, struct entry *entry)
{
    struct entry **bucket = bucket_for(buckets, entry->word);
    MEMGC_SET(mutator, entry->next, *bucket);
    MEMGC_SET(mutator, *bucket, entry);
}

/* The index is pinned, so it needs no rooting here. */
static void resize(struct index *index, size_t count)
{
    struct entry **buckets = checked(memgc_new_array(mutator, &buckets_type, count));
    for (size_t i = 0; index->buckets && i < memgc_length(index->buckets); i++) {
        for (struct entry *entry = index->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            link_entry(buckets, entry);
        }
    }
    MEMGC_SET(mutator, index->buckets, buckets);
}

static struct entry *find_or_add(struct index *index, char *word)
{
    for (struct entry *entry = *bucket_for(index->buckets, word); entry; entry = entry->next)
        if (strcmp(entry->word, word) == 0)
            return entry;

    memgc_scope scope = memgc_scope_open(mutator);
    memgc_root(mutator, &word);
    if (++index->entries > memgc_length(index->buckets))
        resize(index, 2 * memgc_length(index->buckets));
    struct entry *entry = checked(memgc_new(mutator, &entry_type));
    entry->word = word;
    link_entry(index->buckets, entry);
    memgc_scope_close(mutator, scope);
    return entry;
}

static void add_word(struct index *index, const char *text, size_t length, char *path)
{
    memgc_scope scope = memgc_scope_open(mutator);
    memgc_root(mutator, &path);
    struct entry *entry = find_or_add(index, new_string(text, length));
    memgc_root(mutator, &entry);
    entry->count++;
    if (!entry->postings || entry->postings->path != path) {
        struct posting *posting = checked(memgc_new(mutator, &posting_type));
        *posting = (struct posting){path, entry->postings};
        MEMGC_SET(mutator, entry->postings, posting);
    }
    memgc_scope_close(mutator, scope);
}

static bool add_file(struct index *index, const char *name)
{
    FILE *file = fopen(name, "r");
    if (!file)
        return false;
    memgc_scope scope = memgc_scope_open(mutator);
    char *path = new_string(name, strlen(name));
    memgc_root(mutator, &path);

    char word[MAX_WORD_BYTES];
    size_t length = 0;
    for (int byte = 0; byte != EOF;) {
        byte = getc_unlocked(file);
        if (isalnum(byte) || byte == '_' || byte >= 0x80) {
            if (length < sizeof word)
                word[length++] = (char)byte;
        } else if (length > 0) {
            add_word(index, word, length, path);
            length = 0;
        }
    }
    memgc_scope_close(mutator, scope);
    bool whole = !ferror(file);
    return fclose(file) == 0 && whole;
}

/* Returns false if something could not be read. */
static bool add_trees(struct index *index, char **paths)
{
    FTS *walk = fts_open(paths, FTS_COMFOLLOW | FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        err(EXIT_FAILURE, "cannot read the paths");
    bool whole = true;
    for (FTSENT *node; (node = fts_read(walk));) {
        errno = node->fts_errno;
        bool is_file =
            node->fts_info == FTS_F || (node->fts_info == FTS_DEFAULT && !node->fts_level);
        if (errno || (is_file && !add_file(index, node->fts_path))) {
            warn("%s", node->fts_path);
            whole = false;
        }
    }
    fts_close(walk);
    return whole;
}

static bool comes_before(const struct entry *a, const struct entry *b)
{
    return !b || a->count > b->count || (a->count == b->count && strcmp(a->word, b->word) < 0);
}

/* Nothing here allocates, so nothing needs rooting. */
static void print_commonest(const struct index *index)
{
    const struct entry *best[WORDS_SHOWN + 1] = {0};
    for (size_t i = 0; i < memgc_length(index->buckets); i++) {
        for (const struct entry *entry = index->buckets[i]; entry; entry = entry->next) {
            size_t place = WORDS_SHOWN;
            for (; place > 0 && comes_before(entry, best[place - 1]); place--)
                best[place] = best[place - 1];
            best[place] = entry;
        }
    }
    printf("%zu distinct words\n%10s %7s  word\n", index->entries, "count", "files");
    for (size_t i = 0; i < WORDS_SHOWN && best[i]; i++) {
        long files = 0;
        for (const struct posting *posting = best[i]->postings; posting; posting = posting->next)
            files++;
        printf("%10ld %7ld  %s\n", best[i]->count, files, best[i]->word);
    }
}

int main(int argc, char **argv)
{
    if (argc < 2)
        errx(2, "usage: wordindex PATH...");
    struct memgc_heap *heap;
    if (memgc_heap_create(NULL, &heap) != 0 || memgc_attach(heap, &mutator) != 0)
        errx(EXIT_FAILURE, "%s", memgc_error());

    struct index *index = checked(memgc_new_pinned(mutator, &index_type, 0));
    checked(memgc_handle_new(mutator, "index", index));
    resize(index, FIRST_BUCKETS);
    bool whole = add_trees(index, argv + 1);
    print_commonest(index);

    memgc_heap_destroy(heap);
    return whole ? EXIT_SUCCESS : EXIT_FAILURE;
}
