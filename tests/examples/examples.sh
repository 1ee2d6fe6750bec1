#!/bin/bash
# The example programs give right answers, and record and report tell the truth about them.
# shellcheck source=tests/support/tap.sh
source "$(dirname "$0")/../support/tap.sh"

examples=$BUILDDIR/examples

# counter NAME FILE: one of the figures that MEMGC_STATS prints.
counter() {
    awk -v name="$1" '$2 == name { print $3 }' "$2"
}

test_demogc_collects_four_times_and_promotes_nothing() {
    MEMGC_STATS=1 assert_status 0 "$examples/demogc"
    assert_equal "$(counter minor_collections err)" 4
    assert_equal "$(counter allocated_words err)" $((4 * 262400))
    assert_equal "$(counter promoted_words err)" 0
}

test_a_bad_option_in_the_environment_is_named() {
    MEMGC_NURSERY=lots assert_status 1 "$examples/demogc"
    assert_match '^demogc: MEMGC_NURSERY is "lots": expected a size' err
}

test_binaries_have_probe_notes_only_if_sdt_is_enabled() {
    local binary
    for binary in "$examples/demogc" "$BUILDDIR"/runtime/{.libs/libmemgc,adapters/.libs/*preload}.so; do
        readelf --sections --notes --syms --wide "$binary" >listing
        if built_with ENABLE_SDT; then
            assert_match 'Provider: memgc' listing
        else
            assert_no_match 'stapsdt|\.probes|_semaphore' listing
        fi
    done
}

test_wordindex_agrees_with_sort_and_uniq() {
    MEMGC_NURSERY=64K MEMGC_VERIFY=1 "$examples/wordindex" "$SRCDIR/runtime/gc" >out
    find "$SRCDIR/runtime/gc" -type f -exec env LC_ALL=C grep -ahoP '[\w\x80-\xff]+' {} + |
        LC_ALL=C sort | uniq -c | LC_ALL=C sort -k1,1nr -k2 >counts
    assert_equal "$(head -n 1 out)" "$(wc -l <counts) distinct words"
    assert_equal "$(awk 'NR > 2 { print $1, $3 }' out)" "$(awk 'NR <= 10 { print $1, $2 }' counts)"
}

test_wordindex_names_a_missing_path_and_goes_on() {
    printf 'b a b' >words
    MEMGC_STRESS=1 assert_status 1 "$examples/wordindex" absent words
    assert_match 'absent: No such file' err
    assert_match '^ +2 +1  b$' out
}

test_wordindex_says_when_the_heap_is_full() {
    seq 200000 >numbers
    MEMGC_LIMIT=2M assert_status 1 "$examples/wordindex" numbers
    assert_match 'cannot grow the index: Cannot allocate memory' err
}

test_lisp_runs_its_tour_under_stress() {
    MEMGC_STRESS=1 MEMGC_VERIFY=1 assert_status 0 "$examples/lisp" "$SRCDIR/examples/tour.lisp"
    assert_equal "$(paste -sd / out)" "(1 4 9 16 25 36 49)/19900/1/(2 . 101)/done/\
(0.25 3.0 . 6.99999999999998e-310)/5+5i/(1 . 100)/t/(2 . 101)/(a c)/about/40/t/(1 about 0 . 0)/\
(() . t)/t/(3 . 4)"
}

test_lisp_coroutines_may_end_fail_or_be_dropped() {
    cat >many.lisp <<'END'
(define twice (lambda (n) (yield n) n))
(define finish (lambda (c) (resume c 1) (resume c 2)))
(define loop (lambda (n) (resume (coroutine twice) n) (finish (coroutine twice))
    (if (= n 0) 'done (loop (- n 1)))))
(loop 1000)
(define failing (coroutine car)) (resume failing 5) (resume failing 5) (yield 1)
END
    assert_status 1 "$examples/lisp" many.lisp
    assert_equal "$(<out)" "done"
    assert_equal "$(sed 's/^lisp: //' err | paste -sd /)" \
        "expected a pair/the coroutine has ended/yield outside a coroutine"
}

test_lisp_goes_on_after_errors_and_after_filling_the_heap() {
    cat >errors.lisp <<'END'
(car 5) (nothing) ((lambda (x) x))
(define deep (lambda (n) (+ 1 (deep n)))) (deep 0)
(define fill (lambda (list) (fill (cons 0 list)))) (fill '())
(+ 1 2) (+ 1
END
    MEMGC_LIMIT=8M assert_status 1 "$examples/lisp" errors.lisp
    assert_equal "$(<out)" 3
    assert_equal "$(sed 's/^lisp: //' err | paste -sd /)" "expected a pair/not defined: nothing/\
wrong number of arguments/too deeply nested/out of memory/the input ends inside a form"
}

test_at_rate_one_the_trace_has_every_word_of_the_heap() {
    need memgc jq
    MEMGC_STATS=1 MEMGC_NURSERY=64K memgc record --rate 1 -o words.ctf -- \
        "$examples/wordindex" "$SRCDIR/sdt" "$SRCDIR/runtime/include" >out 2>counters
    memgc info --json words.ctf >info.json
    assert_equal "$(jq '.samples_by_source | .minor + .major' info.json)" \
        "$(counter allocated_words counters)"
    assert_equal "$(memgc report --json --by promoted words.ctf | jq '.total_bytes / 8')" \
        "$(counter promoted_words counters)"
    assert_equal "$(memgc pauses --json words.ctf | jq .pauses)" "$(counter pauses counters)"

    local line
    line=$(grep -n 'memgc_new_array(mutator, &string_type' "$SRCDIR/examples/wordindex.c")
    assert_equal "$(memgc report --json --heap minor words.ctf |
        jq -r '.sites[0] | "\(.function) \(.file | sub(".*/"; "")) \(.line)"')" \
        "new_string wordindex.c ${line%%:*}"
}

run_tests
