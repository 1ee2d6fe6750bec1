/* The protocol of channel/pool.c, for spin to try every interleaving of.
 *
 * Three producers share two small lanes. Any of them may stop for ever at any step, as a thread that
 * is killed or interrupted by a handler does. Memory is sequentially consistent here; pool.c names
 * the partner of each weaker order, and ThreadSanitizer checks those.
 *
 * Each macro below breaks the protocol in one way, to show that the model can fail:
 *   COUNT_LAST     the reader reads the heads before the counter
 *   NO_LIMIT       the reader consumes whatever it sees
 *   PUBLISH_EARLY  a producer stores the head before the ticket
 *   NO_ROOM_CHECK  a producer does not look at the tail
 */
#define LANES 2
#define SLOTS 2
#define MESSAGES 3
#define NONE 255

byte tickets;
bool held[LANES];
byte head[LANES], tail[LANES];
byte slot_ticket[LANES * SLOTS], slot_message[LANES * SLOTS];

/* What only the checks know, as sets of messages. */
byte committed, consumed;
byte earlier[MESSAGES]; /* those that were committed when this one's commit began */

#define SLOT(lane, position) ((lane) * SLOTS + (position) % SLOTS)

/* Tries until it has committed its message. */
proctype producer(byte message)
{
    byte lane, slot, ticket;
    do
    :: committed & 1 << message -> break
    :: else ->
        select(lane : 0 .. LANES - 1);
        if
        :: atomic { !held[lane] -> held[lane] = true }
        :: held[lane] -> goto next
        fi;
#ifndef NO_ROOM_CHECK
        if
        :: head[lane] - tail[lane] == SLOTS -> held[lane] = false; goto next
        :: else
        fi;
#endif
        d_step { slot = SLOT(lane, head[lane]); slot_message[slot] = message };
        if
        :: held[lane] = false; goto next /* cancels */
        :: d_step { earlier[message] = committed; ticket = tickets; tickets++ }
        fi;
#ifdef PUBLISH_EARLY
        d_step { head[lane]++; committed = committed | 1 << message };
        slot_ticket[slot] = ticket;
#else
        slot_ticket[slot] = ticket;
        d_step { head[lane]++; committed = committed | 1 << message };
#endif
        held[lane] = false;
next:   atomic { lane = 0; slot = 0; ticket = 0 }
    od
}

#define NEXT_TICKET(lane) (tail[lane] < seen[lane] -> slot_ticket[SLOT(lane, tail[lane])] : NONE)

proctype reader()
{
    byte due, limit, seen[LANES], lane, message;
    do
    :: due = committed;
#ifndef COUNT_LAST
        limit = tickets;
#endif
        seen[0] = head[0];
        seen[1] = head[1];
#if defined COUNT_LAST
        limit = tickets;
#elif defined NO_LIMIT
        limit = NONE;
#endif
        do
        :: d_step { lane = (NEXT_TICKET(0) <= NEXT_TICKET(1) -> 0 : 1) };
            if
            :: NEXT_TICKET(lane) >= limit -> break
            :: else -> d_step {
                    message = slot_message[SLOT(lane, tail[lane])];
                    assert(committed & 1 << message);             /* it is whole */
                    assert((consumed & 1 << message) == 0);       /* it comes once */
                    assert((earlier[message] & ~consumed) == 0);  /* it follows its causes */
                    consumed = consumed | 1 << message;
                    tail[lane]++;
                    message = 0
                }
            fi
        od;
        /* One pass gets all that was committed before it, whatever other producers are doing. */
        atomic { assert((due & ~consumed) == 0); due = 0; limit = 0; seen[0] = 0; seen[1] = 0; lane = 0 }
    od
}

init
{
    atomic { run producer(0); run producer(1); run producer(2); run reader() }
}
