/* Sees to it that each program that the process runs either joins the recording, or is named to the
 * recorder as one that may not have.
 *
 * This may run in the child of vfork(), so it takes no lock and writes to nothing but the channel.
 */
#include "runtime/loader/exports.h"
#include "runtime/preload/exec_environment.h"
#include "runtime/preload/exec_program.h"
#include "runtime/preload/preload.h"
#include "runtime/producer/process_state.h"
#include "runtime/unwind/spare_stack.h"

#include <alloca.h>
#include <fcntl.h>
#include <paths.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct launch {
    bool is_watched; /* the process is being recorded; or else the rest is zero */
    enum program_kind kind;
    size_t room_bytes; /* for an extended environment, or 0 */
    struct exec_note note;
};

static bool has_recorder(void)
{
    return process_is_sending() && joining_invitation()->socket[0];
}

struct examination {
    struct launch *launch;
    const char *name;
    bool is_searched;
    char *const *envp;
};

static void examine(void *context)
{
    const struct examination *asked = context;
    struct launch *launch = asked->launch;
    launch->kind = exec_program_examine(asked->name, asked->is_searched, launch->note.path);
    if (exec_environment_invites(asked->envp))
        return;
    if (launch->kind == PROGRAM_SAME_LOADER)
        launch->room_bytes = exec_environment_bytes(asked->envp);
    launch->note.is_uninvited = launch->room_bytes == 0;
}

static void prepare(struct launch *launch, const char *name, bool is_searched, char *const envp[])
{
    bool may_join = joining_allows(PURPOSE_EXEC);
    memset(launch, 0, sizeof *launch); /* clang would build a literal on the scarce stack */
    launch->is_watched = has_recorder() && name && may_join;
    if (!may_join)
        exec_environment_withdraw(envp);
    if (!may_join && has_recorder())
        memgc_process.channel->child_error = -EPERM;
    if (launch->is_watched)
        memgc_call_with_room(examine, &(struct examination){launch, name, is_searched, envp});
}

/* The result lasts until the calling function returns. */
#define ENVIRONMENT(launch, envp) \
    ((launch)->room_bytes ? exec_environment_extend(envp, alloca((launch)->room_bytes)) : (envp))

static bool is_doubtful(const struct launch *launch)
{
    return launch->kind == PROGRAM_DOUBTFUL || launch->note.is_uninvited;
}

/* An exec() that succeeds does not return, so its note comes first. Returns NULL if there is none.
 */
static struct exec_slot *announce_exec(struct launch *launch)
{
    if (!launch->is_watched || launch->kind == PROGRAM_ABSENT)
        return NULL;
    struct exec_notes *notes = &memgc_process.channel->exec_notes;
    launch->note.pid = getpid();
    return is_doubtful(launch) ? exec_notes_doubt(notes, &launch->note)
                               : exec_slot_fill(&notes->expected, &launch->note);
}

/* Returns `result`, which is that of an exec() that has failed. */
static int withdraw(struct exec_slot *slot, int result)
{
    if (slot && slot->note.pid == getpid() && exec_slot_claim(slot, EXEC_SLOT_FULL))
        slot->state = EXEC_SLOT_FREE;
    return result;
}

static int run(const char *name, bool is_searched, char *const argv[], char *const envp[])
{
    struct launch launch;
    prepare(&launch, name, is_searched, envp);
    envp = ENVIRONMENT(&launch, envp);
    struct exec_slot *slot = announce_exec(&launch);
    return withdraw(slot, (is_searched ? REAL(execvpe) : REAL(execve))(name, argv, envp));
}

EXPORT int execve(const char *path, char *const argv[], char *const envp[])
{
    return run(path, false, argv, envp);
}

EXPORT int execv(const char *path, char *const argv[])
{
    return run(path, false, argv, environ);
}

EXPORT int execvp(const char *file, char *const argv[])
{
    return run(file, true, argv, environ);
}

EXPORT int execvpe(const char *file, char *const argv[], char *const envp[])
{
    return run(file, true, argv, envp);
}

enum list_form { LIST_PLAIN, LIST_SEARCHED, LIST_WITH_ENVIRONMENT };

static int run_list(const char *name, enum list_form form, const char *first, va_list rest)
{
    va_list counted;
    va_copy(counted, rest);
    size_t count = 0;
    for (const char *word = first; word; word = va_arg(counted, const char *))
        count++;
    char *const *envp = form == LIST_WITH_ENVIRONMENT ? va_arg(counted, char *const *) : environ;
    va_end(counted);

    char **argv = alloca((count + 1) * sizeof *argv);
    argv[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        argv[i] = va_arg(rest, char *);
    return run(name, form == LIST_SEARCHED, argv, envp);
}

EXPORT int execl(const char *path, const char *arg, ...)
{
    va_list rest;
    va_start(rest, arg);
    int result = run_list(path, LIST_PLAIN, arg, rest);
    va_end(rest);
    return result;
}

EXPORT int execlp(const char *file, const char *arg, ...)
{
    va_list rest;
    va_start(rest, arg);
    int result = run_list(file, LIST_SEARCHED, arg, rest);
    va_end(rest);
    return result;
}

EXPORT int execle(const char *path, const char *arg, ...)
{
    va_list rest;
    va_start(rest, arg);
    int result = run_list(path, LIST_WITH_ENVIRONMENT, arg, rest);
    va_end(rest);
    return result;
}

EXPORT int fexecve(int fd, char *const argv[], char *const envp[])
{
    char link[48];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    struct launch launch;
    prepare(&launch, link, false, envp);
    envp = ENVIRONMENT(&launch, envp);
    struct exec_slot *slot = announce_exec(&launch);
    return withdraw(slot, REAL(fexecve)(fd, argv, envp));
}

static int spawn(pid_t *pid, const char *name, bool is_searched,
                 const posix_spawn_file_actions_t *actions, const posix_spawnattr_t *attributes,
                 char *const argv[], char *const envp[])
{
    struct launch launch;
    prepare(&launch, name, is_searched, envp);
    envp = ENVIRONMENT(&launch, envp);
    pid_t own, *child = pid ? pid : &own;
    int error = (is_searched ? REAL(posix_spawnp) : REAL(posix_spawn))(child, name, actions,
                                                                       attributes, argv, envp);
    if (!error && is_doubtful(&launch) && has_recorder()) {
        launch.note.pid = *child;
        exec_notes_doubt(&memgc_process.channel->exec_notes, &launch.note);
    }
    return error;
}

EXPORT int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *file_actions,
                       const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    return spawn(pid, path, false, file_actions, attrp, argv, envp);
}

EXPORT int posix_spawnp(pid_t *pid, const char *file,
                        const posix_spawn_file_actions_t *file_actions,
                        const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    return spawn(pid, file, true, file_actions, attrp, argv, envp);
}

/* libc gives its shell the process's own environment, which cannot be changed under other threads.
 */
static void note_shell(void)
{
    static const struct exec_note note = {.is_uninvited = true, .path = _PATH_BSHELL};
    if (has_recorder() && !exec_environment_invites(environ))
        exec_notes_doubt(&memgc_process.channel->exec_notes, &note);
}

EXPORT int system(const char *command)
{
    note_shell();
    return REAL(system)(command);
}

EXPORT FILE *popen(const char *command, const char *modes)
{
    note_shell();
    return REAL(popen)(command, modes);
}
