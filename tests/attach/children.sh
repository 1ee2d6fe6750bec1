#!/bin/bash
# The descendants of a process that is attached to.
# shellcheck source=tests/attach/support.sh
source "$(dirname "$0")/support.sh"

# A master has two workers, of which the second has a child that leaks. With an argument, the first
# worker executes that program.
build_master() {
    $CC -g -x c -o master - <<'END'
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
void *volatile last;
static void leak_block(void) { last = malloc(1000); }
static void serve(const char *name, void (*work)(void))
{
    FILE *file = fopen(name, "w");
    fprintf(file, "%d\n", getpid());
    fclose(file);
    while (access("stop", F_OK) != 0) {
        free(last = malloc(100));
        if (work)
            work();
        usleep(5000);
    }
    while (wait(NULL) > 0)
        continue;
    exit(0);
}
int main(int count, char **words)
{
    if (fork() == 0) {
        if (count > 1)
            execl(words[1], words[1], NULL);
        serve("first", NULL);
    }
    if (fork() == 0) {
        if (fork() == 0)
            serve("leaker", leak_block);
        serve("second", NULL);
    }
    while (access("first", F_OK) || access("second", F_OK) || access("leaker", F_OK))
        usleep(1000);
    serve("ready", NULL);
}
END
}

summary() {
    memgc report --json t.ctf 2>/dev/null | jq -c ".summary | $1"
}

test_without_the_flag_they_are_counted() {
    build_master
    start ./master
    attach --rate 1 2>err
    finish
    assert_one_warning 'has 3 descendants, which are not recorded; add --children'
    assert_equal "$(summary '[.files, .unrecorded_processes]')" '[1,3]'
}

test_with_the_flag_each_is_recorded_and_then_left() {
    build_master
    start ./master
    begin_recording --children --rate 1
    wait_until sees leak_block --process "$(<leaker)" t.ctf
    end_recording
    local name
    for name in ready first second leaker; do
        pid=$(<$name) is_restored || fail "the imports of $name are still changed"
    done
    finish
    assert_equal "$(summary '[.files, .unrecorded_processes, .incomplete_files]')" '[4,0,0]'
}

test_one_that_is_refused_is_named_and_the_rest_are_recorded() {
    need_flags -static
    build_master
    $CC -static -x c -o static - <<'END'
#include <fcntl.h>
#include <unistd.h>
int main(void) { creat("first", 0600); while (access("stop", F_OK) != 0) usleep(5000); }
END
    start ./master ./static
    attach --children --rate 1 2>err
    finish
    assert_one_warning 'cannot attach to process'
    assert_equal "$(summary '[.files, .unrecorded_processes, .unrecorded[].executable]')" \
        "[3,1,\"$(realpath static)\"]"
}

test_top_follows_them_too() {
    build_master
    start ./master
    memgc top --pid "$pid" --children --rate 1 --interval 100ms >out &
    local top=$!
    wait_until grep -q leak_block out
    finish
    wait "$top"
}

test_the_flag_needs_a_process() {
    assert_status 2 memgc top --children -- true
    assert_status 2 memgc record --children -- true
}

run_tests
