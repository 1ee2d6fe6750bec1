#!/bin/bash
# Programs that were built against a release's headers work with today's libraries and command.
# shellcheck source=tests/support/tap.sh
source "$(dirname "$0")/../support/tap.sh"
# shellcheck source=tests/package/installed.sh
source "$SRCDIR/tests/package/installed.sh"

readonly RELEASE=$SRCDIR/tests/release/0.1.0

# build NAME [FLAG...]: compiles NAME.c against the release's headers, and links today's libraries.
build() {
    use_installed_copy
    need memgc jq
    ${CC:-cc} -O1 -g -Wall -Wextra -Werror -I"$RELEASE" "$SRCDIR/tests/release/$1.c" -o "$1" \
        -L"$LD_LIBRARY_PATH" -lmemgc -lmemgc-record -lmemgc-trace
}

# live_bytes TYPE TRACE
live_bytes() {
    memgc report --json --by live --type "$1" "$2" | jq '.total_bytes | round'
}

test_every_released_function_is_still_exported() {
    use_installed_copy
    nm --dynamic --defined-only "$LD_LIBRARY_PATH"/libmemgc{,-record,-trace}.so.0 |
        sed -n 's/.* \(memgc_[a-z_]*\)@@\?MEMGC[A-Z_]*0\(\.1\)\?$/\1/p' >exported
    grep -rhE '^(MEMGC_API_|int|void|const|uint64_t|__attribute__)' "$RELEASE" |
        grep -oE '\bmemgc_\w+\(' | tr -d '(' >released
    assert_between "$(wc -l <released)" 45 99
    assert_equal "$(grep -vxFf exported released)" ""
}

test_a_released_user_of_the_collector_runs_and_is_recorded_both_ways() {
    build collector
    ./collector
    ./collector inside.ctf
    memgc record --rate 1 -o outside.ctf -- ./collector
    assert_equal "$(live_bytes cell inside.ctf)" $((2000 * 24))
    assert_equal "$(live_bytes cell outside.ctf)" $((2000 * 24))
}

test_todays_inline_barrier_asks_the_loader_for_a_library_that_has_its_filter() {
    use_installed_copy
    ${CC:-cc} -O1 -I"$prefix/include" "$SRCDIR/tests/release/collector.c" -o collector \
        -L"$LD_LIBRARY_PATH" -lmemgc -lmemgc-record
    readelf --version-info collector >versions
    assert_match 'Name: MEMGC_0\.2 +Flags: none' versions
}

test_a_released_source_is_heard_by_todays_sink() {
    build source
    memgc record --rate 1 -o source.ctf -- ./source
    assert_equal "$(live_bytes kept source.ctf) $(live_bytes dropped source.ctf)" "80 0"
    assert_status 0 memgc why source.ctf
    assert_match 'root "table"' out
    assert_status 0 memgc pauses source.ctf
    assert_match released out
}

test_a_source_of_the_first_release_runs_and_is_told_to_relink() {
    build old_source
    assert_status 0 memgc record --rate 1 -o old.ctf -- ./old_source
    assert_equal "$(grep -c 'relink it' err)" 1
}

test_a_released_reader_and_writer_copy_todays_trace() {
    build copy
    build collector
    memgc record --rate 1 -o first.ctf -- ./collector
    ./copy <first.ctf >second.ctf
    memgc dump first.ctf >first
    memgc dump second.ctf >second
    cmp first second
    assert_equal "$(live_bytes cell second.ctf)" $((2000 * 24))
}

run_tests
