/* Holds and loses memory in ways that mislead a plain search. holders.sh knows the figures. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { COUNT = 1000, BODY_BYTES = 1000, CHUNK_BYTES = 16 * 1024 }; /* 1000 is a usable size */

struct chunk {
    struct chunk *next;
    size_t used;
    char bytes[];
};

struct session {
    struct session *next;
    char *body;
};

struct __attribute__((packed)) record {
    char kind;
    struct record *next;
    char text[BODY_BYTES - 9];
};

struct ring {
    struct ring *next;
    char *body;
    char text[40];
};

struct server {
    struct chunk *pool;
    struct session *pooled, *also_pooled;
    char *first[COUNT], *second[COUNT];
    struct record *records;
    double *from_one;
} * server;

static void push_pooled(struct session **list)
{
    if (!server->pool || server->pool->used + sizeof **list > CHUNK_BYTES) {
        struct chunk *chunk = calloc(1, sizeof *chunk + CHUNK_BYTES);
        chunk->next = server->pool;
        server->pool = chunk;
    }
    struct session *session = (void *)(server->pool->bytes + server->pool->used);
    server->pool->used += sizeof *session;
    *session = (struct session){*list, calloc(1, BODY_BYTES)};
    *list = session;
}

/* The bodies come first in the heap, so that the head is not simply the lowest block. */
static void lose_ring(void)
{
    char *body = calloc(1, BODY_BYTES);
    struct ring *ring = calloc(1, sizeof *ring);
    ring->next = calloc(1, sizeof *ring);
    *ring->next = (struct ring){.next = ring, .body = body};
}

static void *fill(void *unused)
{
    server = calloc(1, sizeof *server);
    for (int i = 0; i < COUNT; i++) {
        push_pooled(&server->pooled);
        push_pooled(&server->also_pooled);
        push_pooled(&server->also_pooled);
        server->first[i] = server->second[i] = calloc(1, BODY_BYTES);
        struct record *record = calloc(1, sizeof *record);
        record->next = server->records;
        server->records = record;
        lose_ring();
    }
    double *numbers = calloc(1, 200000 - 16);
    server->from_one = numbers - 1;
    return unused;
}

int main(void)
{
    pthread_t thread; /* which leaves no stray pointers once it has ended */
    pthread_create(&thread, NULL, fill, NULL);
    pthread_join(thread, NULL);
    close(creat("ready", 0666));
    pause();
}
