/* leaky [REQUESTS]
 *
 * A small service with three things in its memory to tell apart:
 *
 *   - a page cache, which is large but steady;
 *   - a leak: the tenant "initech" never logs out, so its sessions stay in the table;
 *   - an audit trail, whose entries live just long enough to be promoted, and so lengthen pauses.
 *
 * Everything else that a request allocates dies young. With REQUESTS 0 it runs until it is killed.
 */
#include <memgc.h>
#include <memgc/record.h>

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    PAGES = 12000,
    PAGE_BYTES = 2000,
    REQUESTS_PER_PAGE_CHANGE = 64,
    BUCKETS = 64,
    SESSION_BYTES = 120,
    AUDIT_ENTRIES = 8192,
    AUDIT_BYTES = 400,
    TENANTS = 8,
};

struct entry {
    struct entry *next;
    char *value;
    long key;
};

struct table {
    struct entry **buckets;
};

struct cache {
    char **pages;
};

struct audit {
    char **entries;
};

static const struct memgc_field entry_fields[] = {
    MEMGC_FIELD(struct entry, next),
    MEMGC_FIELD(struct entry, value),
};
static const struct memgc_field table_fields[] = {MEMGC_FIELD(struct table, buckets)};
static const struct memgc_field cache_fields[] = {MEMGC_FIELD(struct cache, pages)};
static const struct memgc_field audit_fields[] = {MEMGC_FIELD(struct audit, entries)};

static const struct memgc_type entry_type = MEMGC_STRUCT("entry", struct entry, entry_fields);
static const struct memgc_type table_type = MEMGC_STRUCT("table", struct table, table_fields);
static const struct memgc_type cache_type = MEMGC_STRUCT("cache", struct cache, cache_fields);
static const struct memgc_type audit_type = MEMGC_STRUCT("audit", struct audit, audit_fields);
static const struct memgc_type array_type = MEMGC_ARRAY("array", MEMGC_REFS);
static const struct memgc_type page_type = MEMGC_ARRAY("page", MEMGC_BYTES);
static const struct memgc_type session_type = MEMGC_ARRAY("session", MEMGC_BYTES);
static const struct memgc_type text_type = MEMGC_ARRAY("text", MEMGC_BYTES);

static const char *const tenants[TENANTS] = {"acme", "globex", "acme",    "hooli",
                                             "acme", "globex", "initech", "hooli"};

static struct memgc_mutator *mutator;

/* These are pinned, and each has a handle. */
static struct table *sessions;
static struct cache *cache;
static struct audit *audit;

static void *checked(void *object)
{
    if (!object)
        err(EXIT_FAILURE, "cannot allocate");
    return object;
}

static void load_page(size_t number)
{
    char *page = checked(memgc_new_array(mutator, &page_type, PAGE_BYTES));
    memset(page, 'a' + (int)(number % 26), PAGE_BYTES);
    MEMGC_SET(mutator, cache->pages[number], page);
}

static void log_in(long key, const char *tenant)
{
    memgc_scope scope = memgc_scope_open(mutator);
    char *session = checked(memgc_new_array(mutator, &session_type, SESSION_BYTES));
    memgc_root(mutator, &session);
    snprintf(session, SESSION_BYTES, "%s", tenant);
    struct entry *entry = checked(memgc_new(mutator, &entry_type));
    *entry = (struct entry){sessions->buckets[key % BUCKETS], session, key};
    MEMGC_SET(mutator, sessions->buckets[key % BUCKETS], entry);
    memgc_scope_close(mutator, scope);
}

static void log_out(long key)
{
    struct entry **link = &sessions->buckets[key % BUCKETS];
    while ((*link)->key != key)
        link = &(*link)->next;
    MEMGC_SET(mutator, *link, (*link)->next);
}

static void write_audit_entry(long request, const char *tenant)
{
    char *text = checked(memgc_new_array(mutator, &text_type, AUDIT_BYTES));
    snprintf(text, AUDIT_BYTES, "request %ld from %s", request, tenant);
    MEMGC_SET(mutator, audit->entries[request % AUDIT_ENTRIES], text);
}

static long render_reply(size_t page)
{
    char *reply = checked(memgc_new_array(mutator, &text_type, PAGE_BYTES));
    memcpy(reply, cache->pages[page], PAGE_BYTES);
    return reply[page % PAGE_BYTES];
}

static long serve(long request)
{
    const char *tenant = tenants[request % TENANTS];
    size_t page = (size_t)request * 7919 % PAGES;
    memgc_record_label("tenant", tenant);
    log_in(request, tenant);
    if (request % REQUESTS_PER_PAGE_CHANGE == 0)
        load_page(page);
    long checksum = render_reply(page);
    write_audit_entry(request, tenant);
    if (strcmp(tenant, "initech") != 0)
        log_out(request);
    return checksum;
}

static void *new_root(const char *name, const struct memgc_type *type)
{
    void *object = checked(memgc_new_pinned(mutator, type, 0));
    checked(memgc_handle_new(mutator, name, object));
    return object;
}

static void *new_array(size_t length)
{
    return checked(memgc_new_array(mutator, &array_type, length));
}

int main(int argc, char **argv)
{
    char *end = "";
    long requests = argc > 1 ? strtol(argv[1], &end, 10) : 1000000;
    if (argc > 2 || *end || requests < 0)
        errx(2, "usage: leaky [REQUESTS]");
    struct memgc_heap *heap;
    if (memgc_heap_create(NULL, &heap) != 0 || memgc_attach(heap, &mutator) != 0)
        errx(EXIT_FAILURE, "%s", memgc_error());

    sessions = new_root("sessions", &table_type);
    cache = new_root("cache", &cache_type);
    audit = new_root("audit", &audit_type);
    MEMGC_SET(mutator, sessions->buckets, new_array(BUCKETS));
    MEMGC_SET(mutator, cache->pages, new_array(PAGES));
    MEMGC_SET(mutator, audit->entries, new_array(AUDIT_ENTRIES));
    for (size_t page = 0; page < PAGES; page++)
        load_page(page);

    long checksum = 0;
    for (long request = 0; requests == 0 || request < requests; request++)
        checksum += serve(request);
    printf("served %ld requests, checksum %ld\n", requests, checksum);
}
