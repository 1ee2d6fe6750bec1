#include "tools/commands/top/top.h"

#include "tools/support/memory.h"

#include <signal.h>
#include <stdlib.h>

static volatile sig_atomic_t caught_signal;
static volatile sig_atomic_t came_from_terminal;

static void note_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    caught_signal = number;
    came_from_terminal = info->si_code == SI_KERNEL;
}

void top_catch_signals(void)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM};
    struct sigaction action = {.sa_sigaction = note_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    for (size_t i = 0; i < LENGTH_OF(numbers); i++) {
        /* What is ignored, as under nohup, stays so for the command too. */
        struct sigaction old;
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
}

int top_signal(void)
{
    return caught_signal;
}

void top_pass_signal(const struct top *top)
{
    if (!came_from_terminal && !top->launch->has_ended)
        kill(top->launch->pid, caught_signal);
    caught_signal = 0;
}

/* Takes `path`, which may be NULL. */
static bool switch_to(struct top *top, char *path)
{
    struct watch *watch = path != NULL ? watch_open(path, top->filter) : NULL;
    free(path);
    if (watch == NULL)
        return false;
    if (top->watch != NULL)
        watch_close(top->watch);
    top->watch = watch;
    return true;
}

static const char *current_path(const struct top *top)
{
    return top->watch != NULL ? top->watch->path : NULL;
}

bool top_update(struct top *top)
{
    bool replaced = false;
    if (top->launch != NULL) {
        launch_poll(top->launch);
        if (!top->is_pinned)
            replaced = switch_to(top, launch_busiest_trace(top->launch, current_path(top)));
    }
    if (top->watch != NULL)
        replaced |= watch_update(top->watch);
    return replaced;
}

bool top_next_process(struct top *top)
{
    if (top->launch == NULL || !switch_to(top, launch_next_trace(top->launch, current_path(top))))
        return false;
    top->is_pinned = true;
    watch_update(top->watch);
    return true;
}

bool top_has_data(const struct top *top)
{
    return top->watch != NULL && top->watch->analysis->file.info.executable != NULL;
}

bool top_has_ended(const struct top *top)
{
    if (top->launch != NULL)
        return top->launch->has_ended && (top->watch == NULL || !top->watch->is_behind);
    return !top->watch->is_growing;
}
