#!/bin/bash
# Runs one test file under Automake's TAP driver, and then prints a line with its totals and its
# time, which results.sh reads.
#
#   timed-driver.sh TAP-DRIVER-ARGUMENT...

arguments=("$@")
for ((i = 0; i < $#; i++)); do
    case ${arguments[i]} in
    --test-name) name=${arguments[i + 1]} ;;
    --trs-file) results=${arguments[i + 1]} ;;
    --) break ;;
    esac
done

count() {
    grep -cE "^:test-result: ($1)" "$results"
}

sh "$(dirname "$0")/tap-driver.sh" "$@" || exit
echo "ENDED: $name: $(count 'PASS|XFAIL') passed, $(count 'FAIL|XPASS|ERROR') failed," \
    "$(count SKIP) skipped, in $SECONDS s"
