#!/bin/bash
# Cores whose modules have moved or changed, that are packed, or that caught malloc at work.
# shellcheck source=tests/snapshots/support.sh
. "$(dirname "$0")/support.sh"

# Leaves ./core, of bin/service. That loses 100 blocks, and has a library.
make_core() {
    need gcore
    mkdir bin
    echo 'void *in_library;' >library.c
    cat >service.c <<-'END'
		#include <pthread.h>
		#include <stdint.h>
		#include <stdio.h>
		#include <stdlib.h>
		#include <sys/epoll.h>
		#include <unistd.h>
		extern void *in_library;
		__thread void *volatile own;
		void *volatile last;
		static void *lose(void *unused) {
		    for (int i = 0; i <= 100; i++) last = calloc(1, 1000);
		    return unused;
		}
		int main(void) {
		    pthread_t thread;
		    pthread_create(&thread, NULL, lose, NULL);
		    pthread_join(thread, NULL);
		    own = in_library = calloc(1, 50000);
		    own = calloc(1, 60000);
		    if (getenv("POLL")) epoll_ctl(-1, EPOLL_CTL_DEL, -1, NULL);
		    /* A thread's heap begins with the address of its arena, and that with its lock. */
		    if (getenv("LOCK")) **(int **)((uintptr_t)last & -(uintptr_t)(64 << 20)) = 1;
		    dprintf(1, "ready %d\n", getpid());
		    while (access("stop", F_OK) != 0) usleep(10000);
		    _exit(0);
		}
	END
    # shellcheck disable=SC2086 # the compiler may be several words
    ${CC:-cc} -shared -fPIC library.c -o bin/libown.so
    # shellcheck disable=SC2086
    ${CC:-cc} -g -fPIC -pthread service.c -o bin/service -Wl,-z,lazy "$PWD/bin/libown.so"
    start bin/service
    gcore -o core "$pid" >gcore.log 2>&1
    mv "core.$pid" core
    finish
}

test_only_a_program_that_has_called_epoll_is_doubted() {
    make_core
    assert_status 3 memgc why --max-lost 0 core
    assert_match 'thread-local own of "service"' out
    rm -r bin stop ready
    POLL=1 make_core
    assert_status 1 memgc why --max-lost 0 core
    assert_match '^Lost +cannot tell' out
    assert_match 'an epoll event' out
}

test_a_thread_inside_malloc_leaves_the_holders_and_a_doubt() {
    LOCK=1 make_core
    assert_status 1 memgc why --max-lost 0 core
    assert_match 'global last' out
    assert_match 'a thread that was inside malloc' out
}

test_modules_are_found_beside_the_core_or_are_missed_aloud() {
    make_core
    mv bin/service .
    mv bin/libown.so aside
    assert_status 0 memgc why core
    assert_match 'global last' out
    assert_match 'bin/libown.so is gone' err
    mv aside libown.so
    assert_status 0 memgc why core
    assert_match 'global in_library in libown.so' out
    assert_no_match 'is gone' err
}

test_a_misused_file_gets_advice() {
    make_core
    assert_status 1 memgc diff --by held core core
    assert_match "it is a core file; 'memgc why -o" err
    head -c 4096 core | gzip >core.gz
    assert_status 1 memgc why core.gz
    assert_match 'compressed core file; unpack it|built without zlib' err
    assert_status 2 memgc why -o service.c core
    assert_match 'would replace service.c, which is no trace' err
}

run_tests
