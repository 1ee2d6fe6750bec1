#!/bin/bash
# Every program of a run is either recorded, or counted and named.
# shellcheck source=tests/record/support.sh
source "$(dirname "$0")/support.sh"

# Prints the count, and the programs that are named.
unrecorded() {
    memgc report --json t.ctf 2>/dev/null |
        jq -r '.summary | [.unrecorded_processes, (.unrecorded[].executable | sub(".*/"; ""))] | join(" ")'
}

# Runs its second argument in the way that the first names, with an environment of its own.
build_starter() {
    $CC -x c -o starter - <<'END'
#define _GNU_SOURCE
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int count, char **words)
{
    char *own[] = {"ONLY=this", NULL}, *how = words[1], **command = words + 2;
    if (strcmp(how, "execle") == 0)
        execle(command[0], command[0], command[1], command[2], NULL, own);
    if (strcmp(how, "execvpe") == 0)
        execvpe(command[0], command, own);
    if (strcmp(how, "fexecve") == 0)
        fexecve(open(command[0], O_RDONLY), command, own);
    if (strcmp(how, "vfork") == 0 && vfork() == 0)
        _exit(execve(command[0], command, own));
    if (strcmp(how, "spawn") == 0)
        posix_spawnp(NULL, command[0], NULL, NULL, command, own);
    if (strcmp(how, "system") == 0)
        return clearenv() || system(command[0]);
    return wait(NULL) < 0;
}
END
}

build_static() {
    need_flags -static
    $CC -static -x c -o static - <<<'int main(void) { return 0; }'
}

test_a_program_with_an_environment_of_its_own_is_recorded_however_it_is_started() {
    build_starter
    local how
    for how in execle execvpe fexecve vfork spawn; do
        rm -f t.ctf*
        record ./starter $how "$(command -v subject)" keep 7
        assert_equal "$how $(kept t.ctf) $(unrecorded)" "$how 7 0"
    done
}

test_such_a_program_finds_the_environment_that_it_was_given() {
    local given=(ASAN_OPTIONS=a=1 LD_PRELOAD=libm.so.6 B=2)
    assert_equal "$(record env -i "${given[@]}" "$(command -v env)" 2>err | xargs)" "${given[*]}"
    assert_equal "$(unrecorded) $(memgc report --json t.ctf | jq .summary.files)" '0 2'
}

test_what_follows_its_environment_still_leads_to_the_auxiliary_vector() {
    $CC -x c -o walker - <<'END'
#include <elf.h>
int main(int count, char **words, char **environment)
{
    while (*environment++)
        continue;
    for (Elf64_auxv_t *entry = (void *)environment; entry->a_type != AT_NULL; entry++)
        if (entry->a_type == AT_PAGESZ)
            return 0;
    return 1;
}
END
    assert_status 0 record env -i ./walker
}

test_each_static_program_is_named_however_it_is_started() {
    build_starter
    build_static
    cp static other
    # shellcheck disable=SC2016 # the inner shell expands it
    record sh -c 'for how in execle vfork; do ./starter $how ./static a b; done
        PATH=$PWD ./starter spawn other; PATH=$PWD ./starter execvpe static' 2>err
    assert_equal "$(unrecorded | xargs -n 1 | sort | xargs)" '4 other static static static'
    memgc report --json t.ctf 2>err | jq -r '.summary.unrecorded[] | "\(.pid) \(.reason)"' >out
    assert_match '^[1-9][0-9]* .*other: it is statically linked' out
}

test_a_shell_that_cannot_be_brought_in_is_counted() {
    build_starter
    record ./starter system true 2>err
    assert_one_warning 'nothing was seen of /bin/sh: it was run with an environment'
    assert_equal "$(unrecorded)" '1 sh'
}

test_a_program_that_never_starts_is_counted_and_a_failed_exec_is_not() {
    $CC -shared -x c -o libgone.so - <<<'int gone;'
    $CC -x c -o broken - -L. -lgone <<<'extern int gone; int main(void) { return gone; }'
    rm libgone.so
    assert_status 127 record env ./broken
    assert_equal "$(unrecorded)" '1 broken'
    echo true >text && chmod +x text
    record bash -c 'shopt -s execfail; exec ./absent; ./text; subject keep 1' 2>err
    assert_equal "$(unrecorded)" 0
}

test_no_gate_passes_over_an_unrecorded_process_unless_others_are_picked() {
    build_static
    build_starter
    memgc record --paths --rate 1 -o t.ctf -- ./starter spawn ./static 2>err
    assert_status 1 memgc why --max-lost 1M t.ctf
    assert_match 'cannot tell .* has no trace' err
    assert_status 0 memgc why --max-lost 1M --process "$(memgc info --json t.ctf | jq .pid)" t.ctf
    record sh -c './static; subject keep 100' 2>err
    assert_status 1 memgc diff --threshold 5% t.ctf t.ctf
    assert_match 'has no trace' err
}

run_tests
