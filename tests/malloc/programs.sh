#!/bin/bash
# Real programs give the same results under memgc, and its top sites are heaptrack's.
# shellcheck source=tests/malloc/support.sh
. "$(dirname "$0")/support.sh"
# shellcheck source=bench/malloc/workloads.sh
. "$SRCDIR/bench/malloc/workloads.sh"

# A distance of 2.5 is five standard deviations.
assert_sites_agree() {
    compare_sites trace heaptrack | tee distances
    assert_between "$(wc -l <distances)" 1 5
    assert_equal "$(awk '$1 > 2.5' distances)" ""
}

check_workload() {
    need "${workload[0]}" heaptrack
    run 1e-4 "${workload[@]}"
    heaptrack -o heaptrack "${workload[@]}" >/dev/null
    assert_sites_agree
}

test_lua() {
    workload lua 2
    check_workload
}

test_sqlite() {
    workload sqlite 4
    check_workload
}

test_python() {
    workload python 2
    check_workload
}

test_clang() {
    workload clang 10
    check_workload
}

redis() {
    redis-cli -s socket "$@"
}

redis_is_up() {
    [[ $(redis ping 2>&1) == PONG ]]
}

redis_has_saved() {
    redis info persistence | grep -q '^rdb_bgsave_in_progress:0'
}

# exercise_redis WRAPPER...: prints a digest of the data after a benchmark and a background save.
exercise_redis() {
    "$@" redis-server --port 0 --unixsocket socket --save '' --enable-debug-command yes \
        --io-threads 2 --logfile log >/dev/null &
    trap 'redis shutdown nosave &>/dev/null || true' EXIT
    wait_until redis_is_up
    redis debug populate 20000 key 100 >/dev/null
    redis-benchmark -s socket -q -n 10000 -P 50 -c 8 -t set,incr,lpush -d 100 >/dev/null
    redis bgsave >/dev/null
    redis-benchmark -s socket -q -n 10000 -P 50 -c 8 -t rpush,get -d 100 >/dev/null
    wait_until redis_has_saved
    redis debug digest
    redis shutdown nosave
    wait $!
    redis-check-rdb dump.rdb | grep -E 'keys read|looks OK' | sed 's/offset [0-9]*//'
    rm dump.rdb
}

test_redis_under_its_benchmark_and_through_a_background_save() {
    need redis-server redis-cli redis-benchmark heaptrack jq
    (exercise_redis) >expected
    (exercise_redis memgc record -o trace --) >out
    diff expected out
    assert_match 'looks OK' out
    local traces=(trace*)
    assert_equal "${#traces[@]}" 2
    (exercise_redis heaptrack -o heaptrack) >/dev/null
    assert_sites_agree
}

test_the_sample_probe_fires_without_a_recorder_and_names_the_site() {
    need gdb
    built_with ENABLE_SDT || skip "built without probes"
    cat >script <<END
set startup-with-shell off
set environment MEMGC_RATE 1
set environment LD_PRELOAD $BUILDDIR/runtime/adapters/.libs/libmemgc-preload.so
tbreak main
run 2
break -probe-stap memgc:sample
commands
printf "%d %d %s %d ", \$_probe_arg0, \$_probe_arg1, \$_probe_arg2, \$_probe_arg3
info symbol \$_probe_arg4
continue
end
continue
END
    DEBUGINFOD_URLS='' gdb -batch -nx -readnever -x script "$programs/family" >out
    assert_equal "$(grep -c '^125 125 malloc 1 by_' out)" 40
}

# ASan's allocator aborts if a block is not freed in the way that it was allocated.
test_a_program_built_with_a_sanitizer_runs_and_is_counted() {
    need g++
    CC=gcc need_flags -fsanitize=address
    CXX=g++ compile family.cc family -fsanitize=address -O0
    ASAN_OPTIONS=detect_leaks=0 run 1 ./family 10
    assert_equal "$(sites '^by_' | grep -c ' 10 10000$')" 20
}

test_a_leak_checker_still_finds_the_last_block() {
    need gcc
    CC=gcc need_flags -fsanitize=address
    gcc -fsanitize=address -x c -o leak - <<<'void *malloc(unsigned long);
        int main(void) { malloc(8); }'
    ./leak 2>err || true
    grep -q 'detected memory leaks' err || skip "LeakSanitizer does not work here"
    assert_status 1 memgc record --rate 1 -o trace ./leak
    assert_match 'detected memory leaks' err
}

test_a_site_in_rust_is_outside_the_allocator() {
    need rustc
    built_with HAVE_LIBIBERTY || skip "built without libiberty"
    cat >boxes.rs <<'END'
// The optimiser may not remove a box whose address this has read.
fn length(block: Box<[u64; 100]>) -> usize {
    unsafe { std::ptr::read_volatile(&&*block) }.len()
}

#[inline(never)]
fn make_boxes() -> usize {
    (0..100_u64).map(|i| length(Box::new([i; 100]))).sum()
}

fn main() {
    println!("{}", make_boxes());
}
END
    rustc -O -g boxes.rs
    run 1 ./boxes
    assert_match '^alloc::boxed::.* 100 80000$' <(sites .)
    assert_match 'boxes::make_boxes' <(memgc dump trace)
}

run_tests
