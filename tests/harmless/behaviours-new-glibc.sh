#!/bin/bash
# The behaviours in which releases of glibc differ: stacks, cancellable calls and the loader.
# shellcheck source=tests/support/tap.sh
source "$(dirname "$0")/../support/tap.sh"

MODES='attached snapshotted' rerun_on_new_glibc harmless/behaviours.sh \
    'epoll_wait|fifo|pipe|devices|thread|constructor|coroutine|second_libc'
