#!/bin/bash
# The program's own mappings, from its calls to the report.
# shellcheck source=tests/malloc/support.sh
. "$(dirname "$0")/support.sh"

# mapped [FLAG...]: prints "FUNCTION MIB" for each function that has mappings at the end.
mapped() {
    sites . --heap mapped --by live "$@" | awk '{ print $1, $3 / 2^20 }' | paste -s -d ' '
}

check_shapes() {
    use_allocator "$1"
    run 1 "$programs/mapper" shapes
    assert_equal "$(mapped --hide '^map$')" \
        "commits 1 grows 3 is_cut_up 6 maps_a_file 2 only_reserves 1023 shares 1 touches_all 8 touches_half 4"
    assert_equal "$(sites 'cut_up|outgrown' --heap mapped --hide '^map$')" \
        $'is_cut_up 1 10485760\nis_outgrown 1 1048576'
    assert_equal "$(sites '^(map|touches.*|uses_malloc)$' --site innermost)" \
        'uses_malloc 1 67108864'
}

for name in glibc jemalloc tcmalloc mimalloc; do
    eval "test_the_programs_mappings_and_no_others_are_counted_over_$name() { check_shapes $name; }"
done

is_resident() {
    memgc report --json --hide '^map$' trace 2>/dev/null | jq -e '
        .mappings.sites | map({(.function): (.resident_bytes / 1048576)}) | add
        | .touches_all == 8 and .is_cut_up == 6 and .shares == 1 and .commits == 1
          and .maps_a_file == 2 and .touches_half >= 2 and .touches_half <= 4 and .only_reserves == 0'
}

test_resident_is_told_from_reserved() {
    need jq
    touch hold
    memgc record -o trace --rate 1 -- "$programs/mapper" shapes &
    trap 'rm -f hold && wait' EXIT
    wait_until is_resident
    rm hold && wait
    memgc report --hide '^map$' trace >out
    assert_match '1.00 GiB +0 B +0 B +only_reserves' out
}

test_threads_that_reuse_addresses_leave_only_what_leaks() {
    run 1 "$programs/mapper"
    assert_equal "$(mapped --hide '^map$')" "leaks 25"
    assert_equal "$(sites 'leaks' --heap mapped --hide '^map$' --by peak | wc -l)" 1
}

test_a_flight_recorder_keeps_old_mappings() {
    need jq
    memgc record -o trace --rate 1 --max-size 64K -- "$programs/mapper"
    memgc dump --extra trace >events
    assert_match ' window$' events
    assert_equal "$(mapped --hide '^map$')" "leaks 25"
}

test_the_default_report_names_a_leak_of_mappings() {
    {
        echo 'info 1e-4'
        for ((i = 0; i < 200; i++)); do
            printf '%s\n' "at $((i * 5000))" "mapping $i 131072 13 main,grow" \
                "change $i 524288 524288"
        done
        echo end
    } | "$BUILDDIR/tests/views/compose" >trace
    memgc report trace >out
    assert_match 'Leak suspects among mappings' out
    assert_match '/s .* grow' out
    assert_equal "$(memgc report --json trace | jq -c '[.total_bytes, (.leak_suspects[] | .function, .heap)]')" \
        '[0,"grow","mapped"]'
    memgc export -o page.html trace
    assert_match '"name":"grow"[^}]*"kind":"leak"[^}]*"mapped":1' page.html
}

test_reading_a_mapped_file_is_no_leak() {
    need jq
    $CC -x c -o reader - <<'END'
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
int main(void)
{
    const volatile char *data = mmap(0, 32 << 20, PROT_READ, MAP_SHARED, open("data", O_RDONLY), 0);
    for (int at = 0; at < 32 << 20; at += 4096)
        if (data[at] == 0 && at % 65536 == 0)
            usleep(2000);
    return 0;
}
END
    truncate -s 32M data
    memgc record -o trace -- ./reader 2>err
    memgc report --json trace >out
    assert_equal "$(jq -c '[.leak_suspects, .mappings.leak_suspects, .mappings.sites[0].function]' out)" \
        '[[],[],"main"]'
    assert_no_match '"leak_verdict": *"(suspects|unseen_growth)"' out
}

test_collectors_heaps_are_no_mappings() {
    run 1 "$programs/both"
    assert_equal "$(sites . --heap mapped)" ""
}

test_mappings_are_never_added_to_a_heap() {
    assert_status 2 memgc report --heap mapped --heap external trace
}

run_tests
