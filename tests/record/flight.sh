#!/bin/bash
# memgc record --max-size.
# shellcheck source=tests/record/support.sh
source "$(dirname "$0")/support.sh"

# serve FILE REQUESTS LEAK-EVERY [OPTION...]
serve() {
    MEMGC_SEED=1 assert_status 137 memgc record -o "$1" "${@:4}" subject serve "$2" "$3"
    sed -i '/Killed/d' err
}

live_sites() {
    memgc report --by live --json "$1" | jq -c '[.sites[] | [.function, .line, .bytes]] | sort'
}

test_after_a_hundred_times_the_limit_and_a_kill_the_live_bytes_are_the_same() {
    serve all.ctf 200000 1000 --rate 0.5
    serve t.ctf 200000 1000 --rate 0.5 --max-size 96K
    assert_equal "$(<err)" ''
    assert_between "$(wc -c <all.ctf)" $((100 * 96 * 1024)) 1e9
    assert_between "$(wc -c <t.ctf)" 1 $((96 * 1024))
    assert_whole t.ctf
    assert_equal "$(live_sites t.ctf)" "$(live_sites all.ctf)"
    assert_equal "$(memgc report --by live --json t.ctf | jq -r '.sites[0].function')" leak_slowly
    assert_between "$(total objects churn_blocks t.ctf)" 50 10000
    assert_equal "$(ls -A)" "$(ls)"
}

test_the_growth_of_rss_is_known_from_before_the_window() {
    need jq
    ${CC:-cc} -fno-builtin -x c -o grower - <<'END'
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
char table[32 << 20];
static void churn(long milliseconds)
{
    struct timespec start, now;
    clock_gettime(CLOCK_MONOTONIC, &start);
    do {
        for (int i = 0; i < 100; i++)
            free(malloc(100));
        usleep(1000);
        clock_gettime(CLOCK_MONOTONIC, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000 + (now.tv_nsec - start.tv_nsec) / 1000000 < milliseconds);
}
int main(void)
{
    churn(2500);
    memset(table, 1, sizeof table);
    churn(700);
    for (int i = 0; i < 50000; i++)
        free(malloc(100));
    return 0;
}
END
    memgc record --rate 0.1 --max-size 64K -o t.ctf ./grower
    assert_between "$(memgc report --json t.ctf | jq .verdict.growth_bytes)" 30e6 40e6
}

test_the_first_block_that_is_kept_still_has_its_allocator() {
    serve t.ctf 20000 1000 --rate 0.5 --max-size 96K
    memgc dump --extra t.ctf >events
    assert_match ' window$' events
    assert_equal "$(grep -m1 -oE 'fact allocator .*|alloc_ext' events)" 'fact allocator 1 malloc'
}

test_the_file_is_a_valid_trace_within_the_limit_whenever_it_is_read() {
    memgc record --rate 1 --max-size 200K -o t.ctf subject wait-then-flood >out &
    wait_until test -e ready
    wait_until holds 100 t.ctf
    touch go
    until has_ended $!; do
        cat t.ctf >copy.ctf
        assert_between "$(wc -c <copy.ctf)" 1 $((200 * 1024))
        assert_equal "$(kept copy.ctf)" 100
    done
    wait $!
}

test_live_blocks_that_do_not_fit_are_thinned_without_bias() {
    serve t.ctf 50000 1 --rate 1 --max-size 128K
    assert_one_warning 'sampling rate has been lowered'
    assert_between "$(wc -c <t.ctf)" 1 $((128 * 1024))
    # Over 1,000 samples are left, so 15% is more than 4.7 standard deviations.
    assert_between "$(total samples leak_slowly --by live t.ctf)" 1000 100000
    assert_between "$(total bytes leak_slowly --by live t.ctf)" 8.5e6 11.5e6
}

test_a_link_is_kept_and_its_file_becomes_private() {
    touch real.ctf
    chmod 640 real.ctf
    ln -s real.ctf t.ctf
    serve t.ctf 5000 1000 --rate 1 --max-size 64K
    assert_equal "$(readlink t.ctf) $(stat -c %a real.ctf) $(kept real.ctf)" 'real.ctf 600 30'
}

test_a_recorder_that_lags_sets_each_reading_of_rss_beside_its_own_blocks() {
    assert_status 137 memgc record --rate 1 --max-size 128K -o t.ctf subject swell die
    assert_between "$(memgc report --json t.ctf | jq .rss.end.unexplained_bytes)" -8e6 8e6
}

test_a_trace_that_is_moved_goes_on_under_its_new_name() {
    memgc record --rate 1 --max-size 200K -o t.ctf subject wait-then-flood >out &
    wait_until test -e ready
    mv t.ctf moved.ctf
    touch go
    wait $!
    assert_whole moved.ctf
    assert_equal "$(kept moved.ctf)" 100
}

test_only_the_latest_of_the_processes_that_ended_keep_their_traces() {
    # shellcheck disable=SC2016 # the inner shell expands it
    assert_status 0 memgc record --rate 1 --max-size 64K -o t.ctf \
        sh -c 'for i in $(seq 80); do subject keep 0; done; subject keep 7; :'
    assert_one_warning 'ended long ago are removed'
    assert_between "$(cat t.ctf.* | wc -c)" 1 $((4 * 64 * 1024))
    assert_between "$(find . -name 't.ctf.*' | wc -l)" 10 64
    assert_equal "$(kept t.ctf*)" 7
}

run_tests
