#!/bin/bash
# Each release of glibc begins its functions with other instructions, and nests them in other ways.
# shellcheck source=tests/support/tap.sh
source "$(dirname "$0")/../support/tap.sh"

rerun_on_new_glibc attach/patches.sh 'of_glibc|signal_handlers|c11_threads'
