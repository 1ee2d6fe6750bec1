#!/bin/bash
# Attaching does no harm, and each refusal names its cause. ATTACHES is the number for each program.
# shellcheck source=tests/attach/support.sh
source "$(dirname "$0")/support.sh"

test_a_loop_on_malloc() { attach_often "${ATTACHES:-10}" malloc; }
test_a_loop_on_dlopen() { attach_often "${ATTACHES:-10}" dlopen compute; }
test_a_loop_on_fork() { attach_often "${ATTACHES:-10}" fork malloc; }
test_a_loop_on_signals() { attach_often "${ATTACHES:-10}" signals; }
test_registers_errno_and_the_mask_are_kept() { attach_often "${ATTACHES:-20}" compute; }

# assert_refused PATTERN: record and doctor both say so, and an older trace is kept.
assert_refused() {
    echo older >kept.ctf
    assert_status 1 memgc record --pid "$pid" -o kept.ctf
    assert_match "^memgc: error: cannot attach to process $pid: .*$1" err
    assert_equal "$(<kept.ctf)" older
    assert_status 1 memgc doctor --pid "$pid"
    assert_match "$1" out
}

test_a_recording_under_way_is_refused() {
    start service leak
    assert_status 0 memgc doctor --pid "$pid"
    begin_recording --rate 1e-3
    assert_refused 'recording it already'
    end_recording
    finish
    assert_refused 'no such process'
}

test_a_stopped_process_is_refused() {
    start service leak
    kill -STOP "$pid"
    wait_until grep -q '^State:.T' "/proc/$pid/status"
    assert_refused 'it is stopped'
    kill -CONT "$pid"
    finish
}

test_a_traced_process_is_refused() {
    need strace
    start strace -o /dev/null service leak
    read -r pid _ <"/proc/$pid/task/$pid/children" || :
    assert_refused 'is tracing it'
    finish
}

# start_built COMPILER-AND-FLAGS...
start_built() {
    "$@" -x c -o built - <<<'#include <fcntl.h>
        #include <unistd.h>
        #ifdef OWN
        void *__libc_malloc(size_t); void *malloc(size_t n) { return __libc_malloc(n); }
        #endif
        int main(void) { creat("ready", 0666); while (access("stop", 0)) usleep(1000); }'
    start ./built
}

test_a_static_program_is_refused() {
    need_flags -static
    start_built "${CC:-cc}" -static
    assert_refused 'statically linked'
    finish
}

test_a_musl_program_is_refused() {
    need musl-gcc
    start_built musl-gcc
    assert_refused 'linked with musl'
    finish
}

test_an_allocator_in_the_executable_is_refused() {
    start_built "${CC:-cc}" -DOWN
    assert_refused 'a malloc of its own'
    finish
}

test_a_program_with_no_libc_is_refused() {
    # shellcheck disable=SC2016 # the number of pause()
    "${CC:-cc}" -nostdlib -pie -x assembler -o built - <<<'.globl _start
        _start: mov $34, %eax; syscall; jmp _start'
    start sh -c 'touch ready; exec ./built'
    wait_until grep -q built "/proc/$pid/comm"
    assert_refused 'has not loaded the C library'
    kill "$pid"
}

test_a_program_whose_files_are_all_replaced_is_attached_to() {
    local loader file
    loader=$(ldd "$(command -v service)" | awk '/ld-linux/ { print $1 }')
    cp "$(command -v service)" "$loader" "$(ldd "$(command -v service)" | awk '/libc.so/ { print $3 }')" .
    start "./${loader##*/}" --library-path . ./service leak
    for file in service "${loader##*/}" libc.so.6; do
        rm "$file"
        touch "$file"
    done
    attach --rate 1
    assert_between "$(memgc report --json t.ctf | jq .summary.live_bytes)" 20000 1000000000
    finish
}

test_a_seccomp_filter_is_read_and_not_tried() {
    ((UID == 0)) || skip 'needs root'
    grep -q '^Seccomp:.0' /proc/self/status || skip 'cannot read filters from under one'
    FORBID=socket start service leak
    assert_refused 'filter forbids socket'
    finish
    FORBID=reboot start service leak
    attach
    finish
}

test_a_lack_of_static_tls_is_named() {
    "${CC:-cc}" -shared -fPIC -x c -o small.so - <<<'
        __attribute__((tls_model("initial-exec"))) __thread char room[64];
        char *use(void) { return room; }'
    need python3
    start python3 -c '
import ctypes, os, shutil, time
try:
    for i in range(1000): ctypes.CDLL(shutil.copy("small.so", f"./{i}.so"))
except OSError: open("ready", "w").close()
while not os.path.exists("stop"): time.sleep(0.01)'
    assert_status 1 attach
    assert_match 'no static TLS left.*optional_static_tls' err
    finish
}

test_it_gives_up_if_no_safe_moment_comes() {
    start service handler
    assert_status 1 attach
    assert_match 'no safe moment came: its threads stayed inside a signal handler' err
    [[ ! -e t.ctf ]] || fail 'a file is left'
    finish
}

run_tests
