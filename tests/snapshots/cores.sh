#!/bin/bash
# The kernel's cores and gcore's, whole and damaged.
# shellcheck source=tests/snapshots/support.sh
. "$(dirname "$0")/support.sh"

start_copy() {
    cp "$programs/running" .
    start ./running idle
}

make_gcore() {
    need gcore
    start_copy
    gcore -o core "$pid" >gcore.log 2>&1
    mv "core.$pid" core
    finish
}

# The program has 1,000 blocks of that size, and this text among its constants.
assert_read() {
    assert_status 0 "$programs/read_core" core 40008 filtered
    assert_equal "$(<out)" "running, 1 thread on [stack], 1000 blocks, has the text"
}

test_a_core_of_gcore_is_read() {
    make_gcore
    assert_read
}

test_a_core_of_the_kernel_is_read() {
    [[ $(</proc/sys/kernel/core_pattern) == core ]] || skip 'the kernel writes its cores elsewhere'
    ulimit -c unlimited || skip 'the size of cores is limited'
    start_copy
    kill -ABRT "$pid"
    wait "$job" || [[ -e core ]] || mv core.* core
    assert_read
}

test_a_wrong_or_cut_file_is_refused() {
    make_gcore
    head -c 100000 core >short
    assert_status 1 "$programs/read_core" short 0 x
    assert_match 'the core is cut short' err
    assert_status 1 "$programs/read_core" running 0 x
    assert_match 'not a core file' err
    cp "$programs/losing" running
    assert_status 1 "$programs/read_core" core 0 x
    assert_match '/running is not the build' err
}

# gcore puts its headers first and its notes last.
test_damage_never_crashes_the_reader() {
    make_gcore
    local round status place size notes
    size=$(stat -c %s core) notes=$(od -An -tu8 -j72 -N8 core)
    echo "TEST_SEED=${TEST_SEED:=1}"
    RANDOM=$TEST_SEED
    for ((round = 0; round < ${ROUNDS:-60}; round++)); do
        place=$((round % 2 ? RANDOM % 1200 : notes + RANDOM % (size - notes))) status=0
        dd if=core of=byte bs=1 skip=$place count=1 status=none
        printf %b "\\x$(printf %x $((RANDOM % 256)))" |
            dd of=core bs=1 seek=$place conv=notrunc status=none
        timeout 60 "$programs/read_core" core 0 x >out 2>err || status=$?
        ((status <= 1)) || fail "round $round: status $status"
        dd if=byte of=core bs=1 seek=$place conv=notrunc status=none
    done
}

run_tests
