#!/bin/bash
# A program cannot tell that it is watched, whatever it does and however memgc comes to it.
# shellcheck source=tests/harmless/harness.sh
source "$(dirname "$0")/harness.sh"

define_behaviour_tests
run_tests
