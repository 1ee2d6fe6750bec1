#!/bin/bash
# The same tests, on the newest glibc.
# shellcheck source=tests/support/tap.sh
. "$(dirname "$0")/../support/tap.sh"

rerun_on_new_glibc snapshots/snapshots.sh
