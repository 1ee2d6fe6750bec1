#!/bin/bash
# What an attach leaves in a process costs it nothing.
# shellcheck source=tests/attach/support.sh
source "$(dirname "$0")/support.sh"

: "${CC:=cc}"

# The program locks its memory `before` or `after` its wait, and then prints how much is locked.
build_locker() {
    need setpriv prlimit
    $CC -x c -o locker - <<'END'
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
int main(int argc, char **argv) {
    static char status[8192];
    int early = strcmp(argv[1], "before") == 0;
    if (early && mlockall(MCL_CURRENT | MCL_FUTURE)) return 1;
    close(creat("ready", 0666));
    for (void *volatile block; block = malloc(50000), free(block), access("stop", F_OK);) usleep(1000);
    if (!early && mlockall(MCL_CURRENT | MCL_FUTURE)) return 1;
    if (read(open("/proc/self/status", O_RDONLY), status, sizeof status - 1) <= 0) return 1;
    printf("%d\n", atoi(strstr(status, "VmLck:") + 6));
}
END
}

# locks_as_alone WHEN SPARE-KIB
locks_as_alone() {
    build_locker
    local alone limited=(prlimit)
    ((UID != 0)) || limited=(setpriv --bounding-set -ipc_lock --inh-caps -ipc_lock prlimit)
    touch stop
    alone=$("${limited[@]}" --memlock=$((8 << 20)) ./locker "$1") || skip 'memory cannot be locked here'
    start "${limited[@]}" --memlock=$(((alone + $2) << 10)) ./locker "$1" >locked
    attach --rate 1e-4
    attach --rate 1
    finish
    assert_between "$(<locked)" $((alone - 32)) $((alone + 32))
}

test_memory_that_was_locked_before_does_not_grow() {
    locks_as_alone before 4096
}

test_memory_can_be_locked_afterwards_under_a_tight_limit() {
    locks_as_alone after 64
}

test_a_thread_may_get_its_cpu_timer_just_as_the_recording_ends() {
    $CC -pthread -rdynamic -x c -o starter - <<'END'
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/syscall.h>
static long (*real)(long, ...);
static __thread int is_main;
int access(const char *, int), usleep(unsigned);
static void await(const char *file) { while (access(file, 0)) usleep(1000); }
long syscall(long number, long a, long b, long c, long d, long e, long f) {
    if (number == SYS_timer_create && !is_main) creat("held", 0666), await("stop");
    return real(number, a, b, c, d, e, f);
}
static void *run(void *result) { return result; }
int main(void) {
    pthread_t thread;
    is_main = 1, real = dlsym(RTLD_NEXT, "syscall");
    creat("ready", 0666), await("go");
    pthread_create(&thread, 0, run, 0);
    await("stop");
    return pthread_join(thread, 0);
}
END
    start ./starter
    begin_recording --cpu 100
    touch go
    wait_until test -e held
    end_recording
    finish
}

run_tests
