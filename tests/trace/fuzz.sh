#!/bin/bash
# A short, seeded run of libFuzzer on the reader, under ASan and UBSan.
# FUZZ_SECONDS=1200 makes it a long one.
# shellcheck source=tests/support/tap.sh
source "$(dirname "$0")/../support/tap.sh"

test_the_fuzzer_finds_no_fault_in_the_reader() {
    need clang
    local flags=(-O1 -g '-fsanitize=fuzzer,address,undefined' -fno-sanitize-recover=all)
    clang "${flags[@]}" -xc - -o probe <<<'int LLVMFuzzerTestOneInput() { return 0; }' ||
        skip "clang has no libFuzzer"
    clang "${flags[@]}" -D_GNU_SOURCE -I"$SRCDIR" -I"$SRCDIR/trace/include" -o fuzzer \
        "$SRCDIR"/trace/*.c "$SRCDIR"/base/word_table.c "$SRCDIR"/tests/trace/{buffer,fuzz_reader}.c

    local trace length=(-runs=2000)
    mkdir corpus
    for trace in "$SRCDIR"/tests/trace/data/*.ctf; do
        head -c 8192 "$trace" >"corpus/${trace##*/}"
    done
    [[ -v FUZZ_SECONDS ]] && length=("-max_total_time=$FUZZ_SECONDS")
    ./fuzzer -seed=1 -max_len=8192 -reload=0 -timeout=120 "${length[@]}" corpus 2>log ||
        fail "$(tail -n 60 log; base64 crash-* timeout-* oom-* 2>/dev/null)"
    assert_match '^Done [0-9]+ runs' log
}

run_tests
