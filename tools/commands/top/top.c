#include "tools/commands/top/top.h"

#include "tools/commands/view/view.h"
#include "tools/support/memory.h"

#include <signal.h>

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

bool top_open(struct top *top, const char *path)
{
    top->run = run_follower_open(&path, 1, top->launch != NULL, top->filter, &view_listener);
    if (top->run == NULL)
        return false;
    top->run->wants_peak = true;
    top->follower = &top->run->total;
    return true;
}

static bool has_read_all(const struct top *top)
{
    if (top->launch != NULL)
        return top->launch->has_ended && !top->run->total.is_behind;
    return !top->run->total.is_growing;
}

bool top_update(struct top *top)
{
    if (top->launch != NULL)
        launch_poll(top->launch);
    bool replaced = run_follower_update(top->run);
    if (run_follower_can_forget(top->run))
        run_follower_fold(top->run);
    if (top_has_data(top))
        growth_scan_update(&top->growth, top->run, has_read_all(top));
    return replaced;
}

bool top_next_process(struct top *top)
{
    if (top->run->trace_count < 2)
        return false;
    run_follower_pin_next(top->run);
    growth_scan_clear(&top->growth);
    top->follower = top->run->pinned != NULL ? top->run->pinned : &top->run->total;
    return true;
}

bool top_has_data(const struct top *top)
{
    return top->follower != NULL && top->follower->analysis->file.info.executable != NULL;
}

bool top_has_ended(const struct top *top)
{
    return has_read_all(top) && (top->growth.is_final || !top_has_data(top));
}

struct frame_table top_table(const struct top *top, const frame_id *call_path, size_t length)
{
    struct frame_table table = rates_by_frame(&top->follower->rates, call_path, length, top->sort);
    growth_scan_apply(&top->growth, &table);
    return table;
}
