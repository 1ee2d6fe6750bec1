/* What a process says of the programs that it runs. One that cannot join the recording says nothing
 * itself, and may be gone before the recorder has seen it. Safe in the child of vfork(). */
#ifndef CHANNEL_EXEC_NOTES_H
#define CHANNEL_EXEC_NOTES_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { EXEC_NOTE_PATH_BYTES = 500, EXEC_NOTE_SLOTS = 7 };

struct exec_note {
    int32_t pid;          /* in the process's own namespace; 0 if it is not known */
    uint8_t is_uninvited; /* its environment does not lead to the recorder */
    char path[EXEC_NOTE_PATH_BYTES];
};

enum { EXEC_SLOT_FREE, EXEC_SLOT_BUSY, EXEC_SLOT_FULL };

struct exec_slot {
    _Atomic uint32_t state;
    struct exec_note note;
};

/* Zeros are no notes. */
struct exec_notes {
    _Atomic uint32_t overflow; /* notes that found no slot */
    struct exec_slot expected; /* the last exec() of a program that should join */
    struct exec_slot doubtful[EXEC_NOTE_SLOTS];
};

static inline bool exec_slot_claim(struct exec_slot *slot, uint32_t state)
{
    return atomic_compare_exchange_strong(&slot->state, &state, EXEC_SLOT_BUSY);
}

static inline struct exec_slot *exec_slot_fill(struct exec_slot *slot, const struct exec_note *note)
{
    slot->note = *note;
    slot->state = EXEC_SLOT_FULL;
    return slot;
}

/* If the slot is full, empties it into *note and returns true. */
static inline bool exec_slot_take(struct exec_slot *slot, struct exec_note *note)
{
    if (!exec_slot_claim(slot, EXEC_SLOT_FULL))
        return false;
    *note = slot->note;
    note->path[EXEC_NOTE_PATH_BYTES - 1] = '\0';
    slot->state = EXEC_SLOT_FREE;
    return true;
}

/* Returns the slot, or NULL if the note could only be counted. */
static inline struct exec_slot *exec_notes_doubt(struct exec_notes *notes,
                                                 const struct exec_note *note)
{
    for (struct exec_slot *slot = notes->doubtful; slot < notes->doubtful + EXEC_NOTE_SLOTS; slot++)
        if (exec_slot_claim(slot, EXEC_SLOT_FREE))
            return exec_slot_fill(slot, note);
    notes->overflow++;
    return NULL;
}

static inline bool exec_notes_have_doubts(const struct exec_notes *notes)
{
    for (size_t i = 0; i < EXEC_NOTE_SLOTS; i++)
        if (notes->doubtful[i].state == EXEC_SLOT_FULL)
            return true;
    return false;
}

#endif
