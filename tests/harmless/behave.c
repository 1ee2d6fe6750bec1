/* `behave` lists the behaviours, each with its flags. `behave NAME` runs one: it makes the file
 * `ready` after a first step, adds a byte to `steps` after each, and ends once there is a file
 * `stop`. It then prints each different thing that it has seen. */
#include "base/clock.h"
#include "tests/harmless/behaviour.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { MOST_BEHAVIOURS = 128, MOST_SIGHTS = 64, SIGHT_BYTES = 200, SKIP_STATUS = 77 };

static struct behaviour {
    const char *name;
    enum behaviour_flags flags;
    void (*step)(void);
} behaviours[MOST_BEHAVIOURS];
static size_t behaviour_count;
static const struct behaviour *chosen;

static pthread_mutex_t sights_lock = PTHREAD_MUTEX_INITIALIZER;
static char sights[MOST_SIGHTS][SIGHT_BYTES];
static size_t sight_count;

bool is_first_step = true;
int wait_ms;
static int late_ms;
static _Thread_local uint64_t wait_began_ns;

void behaviour_add(const char *name, enum behaviour_flags flags, void (*step)(void))
{
    if (behaviour_count == MOST_BEHAVIOURS)
        abort();
    behaviours[behaviour_count++] = (struct behaviour){name, flags, step};
}

void saw(const char *format, ...)
{
    char sight[SIGHT_BYTES] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sight, sizeof sight, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&sights_lock);
    size_t at = 0;
    while (at < sight_count && strcmp(sights[at], sight) != 0)
        at++;
    if (at == sight_count && at < MOST_SIGHTS)
        memcpy(sights[sight_count++], sight, sizeof sight);
    pthread_mutex_unlock(&sights_lock);
}

long saw_result(const char *call, long result)
{
    saw("%.150s = %ld %s", call, result, result < 0 ? strerrorname_np(errno) : "");
    return result;
}

void begin_wait(void)
{
    wait_began_ns = monotonic_ns();
}

/* Some timeouts are counted in the kernel's ticks, and may be short by one. */
void end_wait(const char *call, long result)
{
    enum { TICK_MS = 10 };
    int lasted_ms = (int)((monotonic_ns() - wait_began_ns) / 1000000);
    saw_result(call, result);
    if (lasted_ms < wait_ms - TICK_MS || (late_ms > 0 && lasted_ms > wait_ms + late_ms))
        saw("%.150s lasted %d ms", call, lasted_ms);
}

int must_succeed(const char *call, long result)
{
    if (result < 0) {
        perror(call);
        _exit(EXIT_FAILURE);
    }
    return (int)result;
}

void skip(const char *reason)
{
    puts(reason);
    exit(SKIP_STATUS);
}

static void *repeat(void *step)
{
    for (;;)
        ((void (*)(void))step)();
    return NULL;
}

/* The first step is made here, so that even the shortest run has seen one. */
void repeat_in_thread(void (*step)(void))
{
    step();
    MUST(-pthread_create(&(pthread_t){0}, NULL, repeat, (void *)step));
}

pid_t repeat_in_child(void (*step)(void))
{
    pid_t parent = getpid(), child = MUST(fork());
    if (child > 0)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (getppid() == parent)
        step();
    _exit(EXIT_SUCCESS);
}

static int setting(const char *name, int usual)
{
    const char *text = getenv(name);
    return text ? (int)strtol(text, NULL, 10) : usual;
}

static int compare_sights(const void *left, const void *right)
{
    return strcmp(left, right);
}

/* A snapshot stops no program that has no live sample, and so large a block is always one. After an
 * attach, the harness asks for a new one with the file `renew`. */
static void renew_sampled_block(void)
{
    static void *volatile block;
    free(block);
    block = malloc(64 << 20);
    unlink("renew");
}

void behaviour_run_here(void)
{
    int steps = MUST(open("steps", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
    do {
        chosen->step();
        void *volatile block = malloc(100000);
        free(block);
        if (is_first_step || access("renew", F_OK) == 0)
            renew_sampled_block();
        MUST(write(steps, ".", 1));
        if (is_first_step)
            close(MUST(creat("ready", 0666)));
        is_first_step = false;
    } while (access("stop", F_OK) != 0);

    pthread_mutex_lock(&sights_lock);
    qsort(sights, sight_count, sizeof *sights, compare_sights);
    for (size_t i = 0; i < sight_count; i++)
        puts(sights[i]);
    exit(EXIT_SUCCESS);
}

int main(int argc, char **argv)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    wait_ms = setting("WAIT_MS", 30);
    late_ms = setting("LATE_MS", 0);
    for (const struct behaviour *it = behaviours; it < behaviours + behaviour_count; it++) {
        if (argc == 1) {
            printf("%s%s%s%s\n", it->name,
                   it->flags & MAY_REFUSE_ATTACH ? " may-refuse-attach" : "",
                   it->flags & MAY_REFUSE_SNAPSHOT ? " may-refuse-snapshot" : "",
                   it->flags & MUST_NOT_BE_STOPPED ? " must-not-be-stopped" : "");
        } else if (strcmp(it->name, argv[1]) == 0) {
            chosen = it;
            behaviour_run_here();
        }
    }
    return argc == 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
