#!/bin/bash
# Builds memgc in each way that is tested, and adds the results up. stage.sh has the stages.
#
#   check.sh [STAGE...]
set -uo pipefail
cd "$(dirname "$(realpath "$0")")/.." || exit
# shellcheck source=build-aux/results.sh
source build-aux/results.sh

# The longest come first, so that the run ends sooner.
stages=(main dist address thread aarch64 lint)

(($# > 0)) || set -- "${stages[@]}"
logs=()
for stage; do
    [[ " ${stages[*]} " == *" $stage "* ]] || { echo "The stages are: ${stages[*]}" >&2 && exit 2; }
    logs+=("build/check/$stage.log")
done

# Under one make the stages share a job for each core, so a core that one of them leaves idle, in
# configure or in a long test, goes to another. One job more makes up for tests that mostly wait.
MAKEFLAGS='' make --jobs=$(($(nproc) + 1)) --no-print-directory --file=- "$@" <<END || exit
.PHONY: $*
$*: ; +@build-aux/stage.sh \$@
END

for log in "${logs[@]}"; do
    show_failures "$log"
done
printf '\nThe slowest test files:\n'
show_slowest 10 "${logs[@]}"
for stage; do
    printf '\n%s: %s\n' "$stage" "$(totals "build/check/$stage.log")"
    skips "build/check/$stage.log"
done
echo
totals "${logs[@]}"
none_failed "${logs[@]}"
