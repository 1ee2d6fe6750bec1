#!/bin/bash
# Generated code gets its names from the process's perf map, if that can be trusted.
# shellcheck source=tests/support/tap.sh
. "$(dirname "$0")/../support/tap.sh"

# record COMMAND: runs the command when `map` and `address` are known, before the allocation.
record() {
    local pid
    [[ $(uname -m) == x86_64 ]] || skip "the generated code is for x86-64"
    cc -g -fno-omit-frame-pointer -o listed "$SRCDIR/tests/symbols/listed.c"
    # shellcheck disable=SC2094 # the program writes the file, and waits while it is read
    {
        wait_until test -s place
        read -r pid address <place
        map=/tmp/perf-$pid.map
        "$1"
    } | memgc record --rate 1 -o trace -- ./listed >place
    read -r pid address <place
    map=/tmp/perf-$pid.map
}

write_map() {
    printf '%s\n' "${address#0x} 8 replaced" 'no numbers' "${address#0x} 8 JS:load rows" >"$map"
}

# Leaves the stacks in `folded`, and removes the map.
fold_stacks() {
    memgc export --format folded -o folded trace
    rm -f "$map"
}

test_the_latest_name_is_kept_in_the_trace() {
    record write_map
    rm "$map"
    fold_stacks
    assert_match 'main[^;]*;JS:load rows[^;]*;allocate' folded
}

test_a_map_that_is_written_at_exit_is_read_by_the_view() {
    record true
    write_map
    fold_stacks
    assert_match 'JS:load rows' folded
}

# assert_refused COMMAND: neither the recorder nor the view uses the map that it makes.
assert_refused() {
    record "$1"
    fold_stacks
    assert_match 'main[^;]*;0x[0-9a-f]+[^;]*;allocate' folded
}

write_as_another_user() { write_map && chown 65534 "$map"; }
write_long_ago() { write_map && touch -d yesterday "$map"; }
write_behind_a_link() { write_map && mv "$map" target && ln -s "$PWD/target" "$map"; }

test_the_map_of_another_user_is_refused() {
    ((EUID == 0)) || skip "only root can give a file away"
    assert_refused write_as_another_user
}

test_the_map_of_an_earlier_process_is_refused() {
    assert_refused write_long_ago
}

test_a_link_is_refused() {
    assert_refused write_behind_a_link
}

run_tests
