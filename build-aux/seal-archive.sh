#!/bin/sh
# Makes a static library's internal names local, so that they cannot clash with a program's.
# The environment gives the tools: CC, AR and OBJCOPY.
#
#   seal-archive.sh ARCHIVE
set -eu

archive=$1
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
object=$scratch/$(basename "$archive" .a).o

$CC -r -nostdlib -Wl,--whole-archive "$archive" -o "$object"
$OBJCOPY --localize-hidden "$object"
# Every object with probes has this symbol, and the linker must keep exactly one of them.
$OBJCOPY --globalize-symbol=_.stapsdt.base "$object"
$OBJCOPY --weaken-symbol=_.stapsdt.base "$object"
$AR rcs "$scratch/sealed.a" "$object"
cat "$scratch/sealed.a" >"$archive"
