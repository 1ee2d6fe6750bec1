#!/bin/bash
# The same tests, on the newest glibc.
# shellcheck source=tests/support/tap.sh
. "$(dirname "$0")/../support/tap.sh"

rerun_on_new_glibc attach/recording.sh 'again_and_again|restored|loaded_later|get_traces|from_before'
