/* Weak tables: (weak-table), (get table key), (put! table key value) and (count table).
 *
 * A bucket is a list of ephemerons, so an entry goes when its key does, even if its value refers to
 * the key. Keys are compared by identity, and their hashes do not change when they move.
 */
#include "examples/interpreter/lisp.h"

enum { MIN_BUCKETS = 8 };

struct table {
    value buckets;
    size_t entries; /* those that are cleared included */
};

static const struct memgc_field table_fields[] = {MEMGC_FIELD(struct table, buckets)};
static const struct memgc_type table_type = MEMGC_STRUCT("weak-table", struct table, table_fields);
static const struct memgc_type buckets_type = MEMGC_ARRAY("buckets", MEMGC_REFS);

static value new_buckets(size_t count)
{
    value *buckets = checked(memgc_new_array(mutator, &buckets_type, count));
    for (size_t i = 0; i < count; i++)
        MEMGC_SET(mutator, buckets[i], NIL);
    return box(buckets, TAG_OBJECT);
}

static value *bucket_of(value boxed_buckets, value key)
{
    if (!has_tag(key, TAG_PAIR) && !has_tag(key, TAG_OBJECT))
        fail("a number, nil or a procedure cannot be a key", "");
    uint64_t hash = memgc_hash(mutator, unbox(key));
    if (hash == 0)
        fail("out of memory", "");
    value *buckets = unbox(boxed_buckets);
    return &buckets[hash % memgc_length(buckets)];
}

/* Returns the pair whose car is the key's ephemeron, or NIL. */
static value find(value table, value key)
{
    value link = *bucket_of(((struct table *)as(table, &table_type))->buckets, key);
    while (link != NIL && !memgc_weak_refers_to(mutator, unbox(car(link)), key))
        link = cdr(link);
    return link;
}

/* Unlinks the entries that are cleared, and keeps no key alive in doing so. */
static size_t purge(struct table *table)
{
    value *buckets = unbox(table->buckets);
    for (size_t i = 0; i < memgc_length(buckets); i++) {
        for (value *link = &buckets[i]; *link != NIL;) {
            if (memgc_weak_refers_to(mutator, unbox(car(*link)), NULL)) {
                MEMGC_SET(mutator, *link, cdr(*link));
                table->entries--;
            } else {
                link = &as_pair(*link)->cdr;
            }
        }
    }
    return table->entries;
}

static void resize(const value *rooted_table, size_t count)
{
    value resized = new_buckets(count);
    struct table *table = unbox(*rooted_table);
    purge(table);
    value *buckets = unbox(table->buckets);
    for (size_t i = 0; i < memgc_length(buckets); i++) {
        for (value link = buckets[i], next; link != NIL; link = next) {
            next = cdr(link);
            value *bucket = bucket_of(resized, memgc_weak_get(mutator, unbox(car(link))));
            MEMGC_SET(mutator, as_pair(link)->cdr, *bucket);
            MEMGC_SET(mutator, *bucket, link);
        }
    }
    MEMGC_SET(mutator, table->buckets, resized);
}

value table_new(value *arguments)
{
    (void)arguments;
    push(new_buckets(MIN_BUCKETS));
    struct table *table = checked(memgc_new(mutator, &table_type));
    table->buckets = pop();
    return box(table, TAG_OBJECT);
}

value table_get(value *arguments)
{
    value link = find(arguments[0], arguments[1]);
    return link == NIL ? NIL : memgc_ephemeron_value(mutator, unbox(car(link)));
}

value table_put(value *arguments)
{
    struct table *table = as(arguments[0], &table_type);
    size_t count = memgc_length(unbox(table->buckets));
    if (table->entries >= 2 * count && purge(table) >= count)
        resize(&arguments[0], 2 * count);

    value entry =
        box(checked(memgc_ephemeron_new(mutator, arguments[1], arguments[2])), TAG_OBJECT);
    value link = find(arguments[0], arguments[1]);
    if (link != NIL) {
        MEMGC_SET(mutator, as_pair(link)->car, entry);
        return arguments[2];
    }
    link = cons(entry, NIL);
    table = unbox(arguments[0]);
    value *bucket = bucket_of(table->buckets, arguments[1]);
    MEMGC_SET(mutator, as_pair(link)->cdr, *bucket);
    MEMGC_SET(mutator, *bucket, link);
    table->entries++;
    return arguments[2];
}

value table_count(value *arguments)
{
    return from_integer(purge(as(arguments[0], &table_type)));
}
