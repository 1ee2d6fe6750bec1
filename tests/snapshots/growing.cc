// A service with a global map of raw pointers. It prints "ready", adds 1,000 sessions whenever a
// file named `more` appears, which it then removes, and ends when one named `stop` does:
// growing [thread | churn | unsearched | signals | masked | outrun].
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <map>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>

// NOLINTBEGIN(clang-analyzer-*): to lose memory is the point.

struct Session {
    char body[4008];
};

std::map<int, Session *> sessions;
static void *volatile ring[500], *volatile last;

__attribute__((noinline)) static void log_in()
{
    for (int i = 0; i < 1000; i++)
        sessions[int(sessions.size())] = new Session();
}

__attribute__((noinline)) static void lose()
{
    for (int i = 0; i < 500; i++)
        last = calloc(1, 2008);
    last = nullptr;
}

__attribute__((noinline)) static void turn_ring()
{
    for (auto &slot : ring) {
        void *old = slot;
        slot = malloc(1000);
        free(old);
    }
}

static bool sees_default_actions()
{
    struct sigaction action = {};
    return sigaction(SIGTERM, nullptr, &action) == 0 && action.sa_handler == SIG_DFL &&
           signal(SIGTERM, SIG_IGN) == SIG_DFL && signal(SIGTERM, SIG_DFL) == SIG_IGN &&
           signal(SIGINT, SIG_DFL) != SIG_ERR && signal(SIGINT, SIG_DFL) == SIG_DFL;
}

// SIGTERM comes in a wait that alone lets it through.
static void end_in_masked_wait()
{
    sigset_t all, none;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &none);
    raise(SIGTERM);
    sigsuspend(&none);
}

// A second thread calls exit() once SIGTERM has the first one waiting for the snapshot.
static void exit_after_signal()
{
    static std::atomic<bool> is_raising;
    std::thread([] {
        for (long call = 0; call != SYS_futex; usleep(100))
            if (is_raising)
                std::ifstream("/proc/self/syscall") >> call;
        exit(0);
    }).detach();
    is_raising = true;
    raise(SIGTERM);
}

int main(int count, char **arguments)
{
    const char *mode = count > 1 ? arguments[1] : "";
    if (!strcmp(mode, "signals") && !sees_default_actions())
        return 1;
    if (!strcmp(mode, "unsearched"))
        last = mmap(nullptr, 8 << 20, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    log_in();
    lose();
    turn_ring();
    printf("ready %d\n", getpid());
    fflush(stdout);
    for (; access("stop", F_OK) != 0; usleep(2000)) {
        if (access("more", F_OK) == 0) {
            log_in();
            unlink("more");
        }
        if (!strcmp(mode, "churn"))
            turn_ring();
    }
    if (!strcmp(mode, "thread"))
        std::thread(exit, 0).join();
    if (!strcmp(mode, "masked"))
        end_in_masked_wait();
    if (!strcmp(mode, "outrun"))
        exit_after_signal();
}

// NOLINTEND(clang-analyzer-*)
