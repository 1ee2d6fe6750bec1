#!/bin/bash
# How ./bootstrap counts results: every failure counts, and so does a skip that is not listed.
# shellcheck source=tests/support/tap.sh
source "$(dirname "$0")/../support/tap.sh"
# shellcheck source=build-aux/results.sh
source "$SRCDIR/build-aux/results.sh"

# drive NAME SCRIPT: runs the script as make runs the test file tests/NAME.
drive() {
    bash "$SRCDIR/build-aux/timed-driver.sh" --test-name "tests/$1" --log-file "$1.log" \
        --trs-file "$1.trs" --color-tests no -- bash -c "$2"
}

# run_skipping NAME REASON: leaves in ./main.log a run with one pass and one skip.
run_skipping() {
    run_logged main main.log drive "$1" "echo 1..2; echo ok 1 - a; echo 'ok 2 - b # SKIP $2'"
}

# totals_with_list LINE...: of ./main.log, with these lines as the list of skips.
totals_with_list() {
    printf '%s\n' "$@" >list
    cp main.log judged.log
    fail_unlisted_skips list main judged.log
    totals judged.log
}

test_each_file_is_shown_and_counted() {
    run_logged main main.log drive a.sh 'echo 1..3; echo ok 1; echo not ok 2; echo "ok 3 # SKIP"' >out
    assert_match '^tests/a.sh: 1 passed, 1 failed, 1 skipped, in [0-9]+ s$' out
    assert_equal "$(totals main.log)" '1 passed, 1 failed, 1 skipped'
    assert_status 1 none_failed main.log
}

test_a_file_that_dies_midway_fails() {
    run_logged main main.log drive a.sh 'echo 1..2; echo ok 1; exit 0'
    assert_equal "$(totals main.log)" '1 passed, 1 failed, 0 skipped'
}

pass_and_then_fail() {
    drive a.sh 'echo 1..1; echo ok 1'
    false
}

test_a_failure_outside_the_tests_counts() {
    run_logged main main.log pass_and_then_fail
    assert_equal "$(totals main.log)" '1 passed, 1 failed, 0 skipped'
    run_logged lint lint.log false
    assert_equal "$(totals lint.log)" '0 passed, 1 failed, 0 skipped'
    run_logged lint lint.log true
    assert_equal "$(totals lint.log)" '1 passed, 0 failed, 0 skipped'
}

test_a_listed_skip_is_allowed() {
    run_skipping a.sh 'no probes'
    assert_equal "$(totals_with_list '# a comment' '' 'main  tests/a.sh   no probes')" \
        '1 passed, 0 failed, 1 skipped'
}

test_a_skip_fails_unless_its_stage_file_and_reason_are_all_listed() {
    local line
    run_skipping a.sh 'no probes'
    for line in '' 'dist tests/a.sh no probes' 'main tests/b.sh no probes' 'main tests/a.sh no' \
        'main tests/a.sh probes' 'main tests/a.sh *' 'main tests/a.sh' '#main tests/a.sh no probes'; do
        assert_equal "$(totals_with_list "$line")" '1 passed, 1 failed, 1 skipped'
    done
    show_failures judged.log >out
    assert_match 'list does not allow this in the stage main: tests/a.sh 2 - b # SKIP no probes' out
}

test_a_file_that_is_skipped_whole_fails_too() {
    run_logged main main.log drive a.sh 'echo 1..0'
    assert_equal "$(totals_with_list '')" '0 passed, 1 failed, 1 skipped'
}

test_every_listed_skip_names_a_test_file() {
    local stage file
    grep '^[^#]' "$SRCDIR/tests/skips.txt" >listed
    while read -r stage file _; do
        assert_match "^stage_$stage\\(\\)" "$SRCDIR/build-aux/stage.sh"
        [[ -f $SRCDIR/$file ]] || fail "there is no $file"
    done <listed
}

test_the_slowest_files_come_first() {
    printf 'ENDED: tests/%s: 1 passed, 0 failed, 0 skipped, in %d s\n' a 9 b 100 >main.log
    printf 'ENDED: tests/%s: 1 passed, 0 failed, 0 skipped, in %d s\n' c 20 >dist.log
    assert_equal "$(show_slowest 2 ./main.log ./dist.log | xargs)" '100 s main tests/b 20 s dist tests/c'
}

test_an_unknown_folder_is_refused_with_the_known_ones() {
    assert_status 2 "$SRCDIR/build-aux/test.sh" nowhere
    assert_match "No tests are known for 'nowhere'. The folders are: .* gc " err
}

run_tests
