#!/bin/bash
# The walks of unrecorded.sh, on the newest glibc.
# shellcheck source=tests/support/tap.sh
. "$(dirname "$0")/../support/tap.sh"

rerun_on_new_glibc snapshots/unrecorded.sh 'only_what|second_libc'
