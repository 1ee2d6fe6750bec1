#!/bin/bash
# What the support for language runtimes costs a heap that uses none of it: the instructions of
# binary trees, beside those of the last revision without it. BASELINE names another revision.
# shellcheck source=bench/measure.sh
source "$(dirname "$0")/../measure.sh"

if ! added=$(git -C "$SRCDIR" log --diff-filter=A --format=%H -1 -- runtime/gc/values.h) ||
    [[ -z $added ]]; then
    echo "skipped: the source has no history"
    exit
fi
mkdir "$SCRATCH/before"
git -C "$SRCDIR" archive "${BASELINE:-$added^}" | tar -x -C "$SCRATCH/before"

# count TREE: both collectors are compiled by this one command.
count() {
    cc -O2 -std=gnu11 -D_GNU_SOURCE -include "$BUILDDIR/config.h" -fno-omit-frame-pointer \
        -I"$1" -I"$1/runtime/include" -I"$BUILDDIR" "$1"/runtime/gc/{,profile/}*.c \
        "$1"/bench/collector/{binary-trees,pauses}.c "$BUILDDIR"/base/.libs/libbase.a \
        "$BUILDDIR"/runtime/.libs/libunwinder.a -lm -pthread -o "$SCRATCH/trees"
    instructions "$SCRATCH/trees" 16
}

heading "A heap with no tags, trace functions, ephemerons or pins"
result "extra instructions on binary trees, %" %.2f \
    "100 * ($(count "$SRCDIR") / $(count "$SCRATCH/before") - 1)" '< 1'
