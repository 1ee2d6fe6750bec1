#include "tools/recorder/missed_programs.h"

#include "tools/attach/preload.h"
#include "tools/elf/executable.h"
#include "tools/support/memory.h"

#include <errno.h>
#include <stdlib.h>

/* A higher count is taken for a wild write. */
enum { MOST_OVERFLOW = 100000 };

/* Takes `reason` over, and does nothing if that is NULL. */
static void miss(struct run_state *run, pid_t pid, const char *program, char *reason)
{
    if (reason)
        run_miss_process(run, pid, program, reason);
    free(reason);
}

bool missed_programs_are_noted(const struct channel *channel)
{
    return channel->child_error != 0 || exec_notes_have_doubts(&channel->exec_notes);
}

static void collect_fork(struct run_state *run, struct channel *channel, const char *program)
{
    int error = atomic_exchange(&channel->child_error, 0);
    if (error < 0 && error >= -EHWPOISON) /* or else a wild write put it there */
        miss(run, 0, program,
             must_format("a child process could not reach the recorder: %s", strerror(-error)));
}

/* Returns NULL if the doubt was unfounded. The loader can be run as a program, as ldd does, and
 * then preloads as usual. */
static char *explain_doubt(const struct exec_note *note)
{
    char *reason = note->path[0] == '/' && !executable_is_loader(note->path)
                       ? preload_explain_absence(note->path, false)
                       : NULL;
    if (reason || !note->is_uninvited)
        return reason;
    return must_format("nothing was seen of %s: it was run with an environment that lacks memgc's "
                       "variables; record it with a command of its own, or with --pid",
                       note->path);
}

void missed_programs_collect(struct run_state *run, struct channel *channel, const char *program)
{
    collect_fork(run, channel, program);
    struct exec_notes *notes = &channel->exec_notes;
    struct exec_note note;
    for (size_t i = 0; i < EXEC_NOTE_SLOTS; i++)
        if (exec_slot_take(&notes->doubtful[i], &note))
            miss(run, note.pid, note.path, explain_doubt(&note));
    uint32_t overflow = atomic_exchange(&notes->overflow, 0);
    for (uint32_t i = 0; i < overflow && overflow <= MOST_OVERFLOW; i++)
        run_miss_process(run, 0, "",
                         "programs that cannot be recorded were run too fast to name them all");
}

void missed_programs_check_exec(struct run_state *run, struct channel *channel, pid_t pid)
{
    /* With another id, it is the note of a child of vfork(). */
    struct exec_note note;
    if (exec_slot_take(&channel->exec_notes.expected, &note) && note.pid == pid)
        missed_programs_add(run, pid, note.path);
}

void missed_programs_add(struct run_state *run, pid_t pid, const char *path)
{
    if (!executable_is_loader(path))
        miss(run, pid, path, preload_explain_absence(path, true));
}
