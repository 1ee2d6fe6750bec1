/* queue [LENGTH [STEPS [RING]]]: messages pass through a FIFO, which is a linked list or, with RING
 * set to 1, an array. A dead old link points to its successor, so a generational collector may
 * promote the whole list however short it is. */
#include "bench/collector/suite/harness.h"

struct message {
    struct message *next;
    long *body;
};

static const struct memgc_field message_fields[] = {
    MEMGC_FIELD(struct message, next),
    MEMGC_FIELD(struct message, body),
};
static const struct memgc_type message_type =
    MEMGC_STRUCT("message", struct message, message_fields);

static struct message *make_message(allocator *m, long number)
{
    long *body = gc_new(m, &bytes_type, 56);
    body[0] = number;
    SCOPE_OPEN(m);
    ROOT(m, body);
    struct message *message = gc_new(m, &message_type, 0);
    SCOPE_CLOSE(m);
    *message = (struct message){NULL, body};
    return message;
}

static uint64_t run_list(allocator *m, long length, long steps)
{
    uint64_t check = 0;
    struct message *head = make_message(m, 0), *tail = head;
    SCOPE_OPEN(m);
    ROOT(m, head);
    ROOT(m, tail);
    for (long i = 1; i < steps; i++) {
        struct message *message = make_message(m, i);
        SET(m, tail->next, message);
        tail = message;
        if (i >= length) {
            check += head->body[0];
            head = head->next;
        }
    }
    SCOPE_CLOSE(m);
    return check;
}

static uint64_t run_ring(allocator *m, long length, long steps)
{
    uint64_t check = 0;
    struct message **ring = gc_new(m, &refs_type, length);
    SCOPE_OPEN(m);
    ROOT(m, ring);
    for (long i = 0, at = 0; i < steps; i++, at = at + 1 < length ? at + 1 : 0) {
        if (ring[at])
            check += ring[at]->body[0];
        SET(m, ring[at], make_message(m, i));
    }
    SCOPE_CLOSE(m);
    return check;
}

int main(int argc, char **argv)
{
    long length = argument(argc, argv, 1, 1000), steps = argument(argc, argv, 2, 15000000);
    allocator *m = gc_start();
    report(argument(argc, argv, 3, 0) ? run_ring(m, length, steps) : run_list(m, length, steps));
}
