#!/bin/bash
# The code and the commands in the guides work as they stand, with an installed copy.
# shellcheck source=tests/support/tap.sh
source "$(dirname "$0")/../support/tap.sh"
# shellcheck source=tests/package/installed.sh
source "$SRCDIR/tests/package/installed.sh"

# blocks LANGUAGE FILE: the lines of the fenced blocks in that language.
blocks() {
    awk -v fence="\`\`\`$1" '/^```/ { inside = !inside && $0 == fence; next } inside' "$SRCDIR/$2"
}

# run_session FILE: runs the lines that follow a prompt, and leaves their output in `out`.
run_session() {
    blocks console "$1" | sed -n 's/^\$ //p' >session.sh
    [[ -s session.sh ]] || fail "$1 shows no commands"
    MEMGC_SEED=1 assert_status 0 bash -e session.sh
}

test_the_embedding_guide_builds_and_prints_what_it_shows() {
    use_installed_copy
    blocks c docs/embedding.md >list.c
    run_session docs/embedding.md
    assert_equal "$(<out)" "$(blocks console docs/embedding.md | grep -v '^\$ ')"
}

test_the_leak_guide_finds_what_it_says() {
    use_installed_copy
    need memgc c++
    ln -s "$BUILDDIR" build
    ln -s "$SRCDIR/examples" examples
    run_session docs/finding-a-leak.md
    assert_match 'Bank.accounts → std::map → Account.statement → std::vector → Entry.memo' out
    assert_match '^Coverage +searched' out
    assert_match 'grew .* → Entry.memo$' out
    assert_match 'allocated by .*deposit' out
    assert_match 'iB  lost: ' out
    assert_match '^Next +memgc why --refresh bank.ctf$' out
    assert_match 'iB/s.* is_authorised' out
    assert_match 'root "sessions" → table.buckets → entry.next ×15624 → entry.value' out
    assert_match 'iB/s.*=initech' out
    assert_match '% +write_audit_entry' out
}

test_the_readme_records_and_reports() {
    use_installed_copy
    need memgc python3
    run_session README.md
    assert_match 'Allocated bytes, by site' out
    assert_match ' [5-9][0-9][.][0-9]% .* <string>:1$' out
    assert_match '<html' report.html
}

run_tests
