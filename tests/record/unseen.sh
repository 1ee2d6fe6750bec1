#!/bin/bash
# Heaps that memgc does not sample are named, with what works instead: by doctor, by the recorder
# and in refusals.
# shellcheck source=tests/support/tap.sh
. "$(dirname "$0")/../support/tap.sh"

# Writes main.c, whose main() runs the statements, says "ready" and waits for the file `go`.
write_main() {
    cat >main.c <<END
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(void)
{
    ${1:-};
    puts("ready");
    fflush(stdout);
    while (access("go", F_OK) != 0)
        usleep(10000);
    ${2:-};
    while (access("end", F_OK) != 0)
        usleep(10000);
    return 0;
}
END
}

start() {
    "$@" >program &
    program=$!
    trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
    wait_until grep -q ready program
}

assert_recorded() {
    tr -cs ' -~' ' ' <trace >texts
    assert_match "unseen_heap.{1,16}$1" texts
}

# assert_named NAME ADVICE COMMAND...
assert_named() {
    assert_status 0 memgc doctor "$3"
    assert_match '^memgc record: sees only a part$' out
    assert_match "problem: memgc cannot see into $1" out
    assert_match "cure: .*$2" out
    assert_status 0 memgc record -o trace -- "${@:3}"
    assert_equal "$(grep -c "cannot see into $1; .*$2" err)" 1
    assert_no_match 'raise --rate|as a shared library' err
    assert_recorded "$1"
}

test_node_is_named() {
    need node
    assert_named "Node's JavaScript heap" --heap-prof node -e 1
}

test_php_is_named_unless_the_advice_is_taken() {
    need php
    assert_named "PHP's heap" USE_ZEND_ALLOC=0 php -n -r 'echo 1;'
    export USE_ZEND_ALLOC=0
    memgc doctor php >out
    assert_match '^memgc record: can work$' out
    memgc record -o trace -- php -n -r 'echo strlen(str_repeat("x", 50000000));' 2>err
    assert_no_match 'cannot see' err
    memgc report trace >out
    assert_match '^Allocated +[45][0-9]\.[0-9] MiB' out
}

test_go_is_named_and_is_not_told_to_link_dynamically() {
    need go
    local gofmt
    gofmt=$(go env GOROOT)/bin/gofmt
    assert_status 1 memgc doctor "$gofmt"
    assert_match 'Go program' out
    assert_no_match ': can work|dynamic' out
    memgc record -o trace -- "$gofmt" </dev/null 2>err
    assert_match 'Go program.*runtime/pprof' err

    mkfifo input
    "$gofmt" <input &
    exec 3>input
    wait_until test "/proc/$!/exe" -ef "$gofmt"
    assert_status 1 memgc record -o trace --pid $!
    assert_match 'Go program.*runtime/pprof' err
}

test_an_allocator_under_a_prefix_is_named_also_when_stripped() {
    write_main
    echo 'const char *volatile message = "<jemalloc>: no memory";
          int my_mallctlbymib(void) { return 0; }' >allocator.c
    ${CC:-cc} -o prefixed main.c allocator.c
    ${CC:-cc} -s -o stripped main.c allocator.c
    touch go end
    assert_named 'a linked-in jemalloc' "system's malloc" ./prefixed
    assert_named 'a linked-in jemalloc' "system's malloc" ./stripped
}

test_an_allocator_that_is_exported_as_malloc_gets_one_notice() {
    write_main
    echo 'void *__libc_malloc(unsigned long);
          void *malloc(unsigned long size) { return __libc_malloc(size); }
          void *tc_malloc(unsigned long size) { return malloc(size); }' >allocator.c
    ${CC:-cc} -o exported main.c allocator.c
    touch go end
    assert_named 'a linked-in tcmalloc' "system's malloc" ./exported
    assert_no_match 'own malloc|malloc of its own' err
}

test_a_child_that_exits_at_once_has_its_own_malloc_named() {
    echo 'void *__libc_malloc(unsigned long);
          void *malloc(unsigned long size) { return __libc_malloc(size); }
          int main(void) { return 0; }' >brief.c
    ${CC:-cc} -o brief brief.c
    memgc record -o trace -- sh -c './brief; :' 2>err
    assert_match "cannot see into the program's own malloc" err
}

test_what_is_written_to_a_memfd_is_measured_once() {
    write_main 'static char page[4096]; int memfd_create(const char *, unsigned);
        int fd = memfd_create("log", 0);
        for (int i = 0; i < 3000; i++) if (write(fd, page, sizeof page) < 0) return 1;
        if (dup(fd) < 0) return 1'
    ${CC:-cc} -o writer main.c
    start memgc record -o trace -- ./writer
    wait_until eval 'memgc dump --extra trace | grep -Eq "memory_files.*\b1[2-5][0-9]{6}\b"'
    touch go end
    wait "$program"
    assert_no_match 'memory_files.*\b2[0-9]{7}\b' <(memgc dump --extra trace)
}

test_a_shared_jemalloc_can_be_recorded_and_searched() {
    need_flags -l:libjemalloc.so.2
    write_main 'free(malloc(1))'
    ${CC:-cc} -fno-builtin -o shared main.c -l:libjemalloc.so.2
    memgc doctor ./shared >out
    assert_match '^memgc record: can work$' out
    assert_match '^memgc why: can work$' out
}

test_another_shared_allocator_is_recorded_but_cannot_be_searched() {
    # shellcheck disable=SC2086 # the compiler may be several words
    ${CC:-cc} -shared -fPIC -o libbump.so "$SRCDIR/tests/snapshots/bump_malloc.c"
    write_main 'free(malloc(1))'
    ${CC:-cc} -fno-builtin -o shared main.c "$PWD/libbump.so"
    memgc doctor ./shared >out
    assert_match '^memgc record: can work$' out
    assert_match '^memgc why: cannot work$' out
    touch go end
    memgc record -o trace -- ./shared 2>err
    assert_no_match 'cannot see' err
}

test_a_runtime_that_is_opened_later_is_named() {
    echo 'void ruby_init(void) {}' >runtime.c
    ${CC:-cc} -shared -fPIC -o runtime.so runtime.c
    write_main '' 'dlopen("./runtime.so", RTLD_NOW)'
    ${CC:-cc} -o host main.c
    start memgc record -o trace -- ./host 2>err
    touch go
    wait_until grep -q "cannot see into Ruby's object heap" err
    touch end
    wait "$program"
}

test_a_namespace_is_named_after_an_attach() {
    [[ $(uname -m) == x86_64 ]] || skip "memgc attaches only on x86-64"
    write_main 'dlmopen(LM_ID_NEWLM, "libm.so.6", RTLD_NOW)'
    ${CC:-cc} -o host main.c
    start ./host
    memgc doctor --pid "$program" >out
    assert_match 'cannot see into the heap of a dlmopen namespace' out
    memgc record -o trace --pid "$program" 2>err &
    wait_until grep -q 'dlmopen namespace; .* with dlopen' err
    touch go end
    wait
    assert_recorded 'the heap of a dlmopen namespace'
}

run_tests
